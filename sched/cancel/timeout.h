// timeout(duration, awaitable), timeout(time_point, awaitable): the awaitable's result, or throws
// `timed_out`.
//
//   std::size_t n = co_await weft::timeout(5s, peer.read(buffer));
//
// When the time is up the awaitable is cancelled, and waited for. If it finishes all the same, with
// a value or an error, that is what comes out: a result that won the race is never dropped. It
// absorbs only its own cancellation, and works inside shield().
//
// A time point that has come, or a negative duration, times out without starting the awaitable, so
// a loop under one deadline ends even if it never has to wait. A duration of zero tries once.
//
// Cancellation: one from outside comes out as `cancelled`, also if the time is up as well.
// Lifetimes: an rvalue is moved in; an lvalue is borrowed.
#pragma once

#include <cstdint>
#include <utility>

#include <weft/core/internal/misuse.h>
#include <weft/core/task/awaitable.h>
#include <weft/core/task/task.h>
#include <weft/sched/cancel/internal/enclosed.h>
#include <weft/sched/executor/internal/routine.h>
#include <weft/sched/time/clock.h>
#include <weft/sched/time/internal/timer.h>

namespace weft {

namespace detail {

class time_limit final : timer {
 public:
  explicit time_limit(deadline until) noexcept : until_(until) {}
  // False if the time was up already, so that the awaitable is not to be started.
  bool enter(routine& self);
  // Once the awaitable has started and is not over. Until then the time cannot run out under it.
  void arm() noexcept;
  [[nodiscard]] bool was_too_late() const noexcept { return phase_ == phase::too_late; }
  void leave() noexcept;
  // After leave(): what a cancellation of the awaitable comes out as.
  [[nodiscard]] failure explain_cancellation() const noexcept;
  // What comes out in place of an awaitable that was not started.
  [[nodiscard]] failure explain_lateness() const noexcept;

 private:
  enum class phase : std::uint8_t { too_late, entered, armed, out_of_memory };

  void fire() noexcept override;

  deadline until_;
  nested_scope nested_;
  bool expired_ = false;  // written by whichever thread fires the timer
  phase phase_ = phase::entered;
};

}  // namespace detail

template <awaitable A>
class [[nodiscard("it must be awaited")]] timeout_operation {
 public:
  timeout_operation(deadline until, A&& inner) : limit_(until), inner_(std::forward<A>(inner)) {}

  bool start(strand& self) {
    detail::routine& me = detail::routine::of(self);
    if (!limit_.enter(me)) [[unlikely]]
      return me.proceed();
    if (detail::start_or_leave(inner_, self, limit_)) return true;
    limit_.arm();
    return false;
  }

  result<awaited_t<A>> finish() {
    if (limit_.was_too_late()) [[unlikely]]
      return limit_.explain_lateness();
    result<awaited_t<A>> outcome = detail::finish_then_leave(inner_, limit_);
    if (!outcome && outcome.failure().is_cancellation())
      outcome.set_failure(limit_.explain_cancellation());
    return outcome;
  }

  void undo(result<awaited_t<A>>& outcome)
    requires undoable<A>
  {
    inner_.undo(outcome);
  }

 private:
  detail::time_limit limit_;
  detail::held_operation<A> inner_;
};

template <awaitable A>
timeout_operation<A> timeout(deadline until, A&& inner) {
  return {until, std::forward<A>(inner)};
}

template <class Time, class A>
  requires(!awaitable<A>)
task<> timeout(Time&&, A&&)
    WEFT_MISUSE("the time comes first, and then an awaitable: timeout(5s, f(x))");

}  // namespace weft
