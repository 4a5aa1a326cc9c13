// ticker: a beat that does not drift. Awaiting it gives the time at which the tick was due.
//
//   weft::ticker every(100ms);
//   for (;;) { co_await every; report(); }
//
// The first tick is due one period after it is made. A G that falls behind gets one tick at once,
// and the others that it missed are dropped. It costs nothing while nobody awaits it.
//
// Cancellation: throws `cancelled`; no tick is lost.
// Threads: one G at a time may await it. reset() and stop() may be called from any thread.
// Lifetimes: it must not be moved or destroyed while it is awaited. Otherwise it is tied to no
// runtime.
// Misuse: a period that is not positive, or a second G awaiting, throws std::logic_error.
#pragma once

#include <weft/sched/select_arm.h>
#include <weft/sched/time/clock.h>
#include <weft/sched/time/internal/timer.h>

namespace weft {

class ticker final : public select_arm, detail::timer {
 public:
  explicit ticker(duration period);
  // Not while it is awaited.
  ticker(ticker&& other) noexcept : period_(other.period_), due_(other.due_) {}
  ticker& operator=(ticker&&) = delete;
  ~ticker() = default;

  // Starts again from now. A tick that was due but not awaited is dropped.
  void reset(duration period);
  // No tick comes until it is reset.
  void stop() noexcept;

  bool start(strand& self);
  result<time_point> finish() noexcept;
  [[nodiscard]] const char* waits_for() const noexcept override { return "a tick"; }

 private:
  void restart(duration period, time_point due) noexcept;
  void reserve() override;
  void pass_over() noexcept override;
  bool poll() override;
  bool is_ready() noexcept override;
  bool took_nothing() noexcept override { return is_ready(); }
  bool enlist() override;
  bool withdraw() noexcept override;
  void fire() noexcept override;

  spinlock lock_;  // taken before the timers'
  bool awaited_ = false;
  bool timer_set_ = false;
  bool restarted_ = false;  // after the tick that is being delivered
  duration period_;
  time_point due_;
  time_point delivering_;
};

}  // namespace weft
