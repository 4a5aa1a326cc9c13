// A G's wait for a function that blocks. The G parks; an M runs the function, and then wakes the G.
// The driver picks the M.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>

#include <weft/sched/waiter.h>

namespace weft::detail {

// Whether the calls from one place in the code have lately been long. Updates may be lost.
class call_history {
 public:
  static constexpr std::chrono::microseconds short_call{100};

  constexpr call_history() = default;
  constexpr explicit call_history(bool expects_long) noexcept
      : doubts_(expects_long ? most_doubts : 0) {}
  [[nodiscard]] bool expects_long() const noexcept { return doubts() > 0; }
  // So many in a row were short that it is enough to time a sample.
  [[nodiscard]] bool is_trusted() const noexcept { return doubts() == fewest_doubts; }
  void record(std::chrono::nanoseconds took) noexcept {
    const int before = doubts();
    const int next = took >= short_call ? std::clamp(before + 2, 2, most_doubts)
                                        : std::max(before - 1, fewest_doubts);
    if (next != before) doubts_.store(next, std::memory_order_relaxed);
  }

 private:
  static constexpr int most_doubts = 8, fewest_doubts = -32;
  [[nodiscard]] int doubts() const noexcept { return doubts_.load(std::memory_order_relaxed); }
  std::atomic<int> doubts_{0};  // how many short calls it takes to expect the next to be so
};

class blocking_call : public waiter {
 public:
  bool start(strand& self) { return begin(self, strand::pause::arm); }
  [[nodiscard]] const char* waits_for() const noexcept override { return "a blocking call"; }

  // Calls the function with a strand of its own, which inherits the G's task_locals.
  WEFT_PER_THREAD void run() noexcept;
  // It outlives the runtime.
  [[nodiscard]] virtual call_history& history() const noexcept = 0;

 protected:
  blocking_call() = default;
  blocking_call(blocking_call&&) noexcept = default;
  ~blocking_call() = default;

 private:
  virtual void invoke() = 0;
  virtual void fail(failure error) noexcept = 0;
  virtual void request_stop() noexcept = 0;

  bool enlist() override { return false; }
  void arm(machine& runner) noexcept final;
  bool withdraw() noexcept final;
};

}  // namespace weft::detail
