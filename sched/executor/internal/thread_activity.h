// Tells whether another thread computes or is blocked, from samples of its CPU clock. A thread that
// hardly ran may only be waiting for a CPU, which /proc can tell while a descriptor is to be had.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>

#include <weft/sched/time/clock.h>

namespace weft::detail {

class thread_activity {
 public:
  // Takes the first sample, if there is none.
  void begin(pid_t thread, time_point now) noexcept {
    if (sampled_at_ == time_point()) has_run(thread, now);
  }
  // Whether it ran at all since the last sample.
  bool has_run(pid_t thread, time_point now) noexcept;
  // Without /proc, one that ran lately counts as computing, and any other does if `in_doubt`.
  bool is_computing(pid_t thread, time_point now, bool in_doubt) noexcept;
  [[nodiscard]] time_point sampled_at() const noexcept { return sampled_at_; }

 private:
  std::chrono::nanoseconds used_{};
  time_point sampled_at_;
  std::optional<time_point> ran_at_;
};

}  // namespace weft::detail
