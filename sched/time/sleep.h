// sleep(duration), sleep(time_point): parks the G until then.
//
// It never ends early. A time that has passed only lets other Gs run, and one too far away to
// represent never comes. A duration counts from the await.
//
// Cancellation: throws `cancelled`.
#pragma once

#include <weft/sched/select_arm.h>
#include <weft/sched/time/clock.h>
#include <weft/sched/time/internal/timer.h>

namespace weft {

class [[nodiscard("it must be awaited")]] sleep_operation final : public select_arm, detail::timer {
 public:
  explicit sleep_operation(deadline until) noexcept : until_(until) {}
  result<> finish() noexcept { return outcome(); }
  [[nodiscard]] const char* waits_for() const noexcept override { return "a sleep to end"; }

 private:
  bool poll() override { return until_.has_passed(); }
  bool is_ready() noexcept override { return until_.has_passed(); }
  bool took_nothing() noexcept override { return true; }
  bool enlist() override {
    set(until_.resolve());
    return false;
  }
  bool withdraw() noexcept override { return clear(); }
  void fire() noexcept override {
    if (claim()) wake();
  }

  deadline until_;
};

inline sleep_operation sleep(deadline until) noexcept { return sleep_operation(until); }

}  // namespace weft
