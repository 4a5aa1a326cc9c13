// The threads that dump a runtime when a signal comes: one for each signal that is bound.
#pragma once

#include <map>
#include <memory>
#include <mutex>

namespace weft::detail {

class scheduler;

class dump_signals {
 public:
  explicit dump_signals(scheduler& home) noexcept;
  dump_signals(const dump_signals&) = delete;
  dump_signals& operator=(const dump_signals&) = delete;
  ~dump_signals();

  // Throws std::invalid_argument for a signal that cannot be used.
  static void check(int signal);
  void bind(int signal);

 private:
  class dumper;

  scheduler& home_;
  std::mutex lock_;
  std::map<int, std::unique_ptr<dumper>> dumpers_;
};

void print_dump(scheduler& home) noexcept;

}  // namespace weft::detail
