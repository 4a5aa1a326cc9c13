// The threads that dump a runtime when a signal comes. The handler only posts a semaphore.
#pragma once

namespace weft::detail {

class scheduler;

class dump_signals {
 public:
  explicit dump_signals(scheduler& home) noexcept : home_(home) {}
  dump_signals(const dump_signals&) = delete;
  dump_signals& operator=(const dump_signals&) = delete;
  // Gives the signals back to the handlers that they had.
  ~dump_signals();

  // Throws std::invalid_argument for a signal that cannot be used.
  static void check(int signal);
  void bind(int signal);

 private:
  scheduler& home_;
};

// Never throws.
void print_dump(scheduler& home) noexcept;

}  // namespace weft::detail
