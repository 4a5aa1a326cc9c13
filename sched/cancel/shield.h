// shield(awaitable): awaits it out of reach of any cancellation from outside. That is not lost: the
// next wait after the shield gets it. Inside, timeout() and scopes work as usual, and a shield that
// might never end should hold a timeout, since the runtime waits for it when it shuts down.
//
// Errors: the awaitable's own.
// Lifetimes: an rvalue is moved in; an lvalue is borrowed.
#pragma once

#include <utility>

#include <weft/core/task/awaitable.h>
#include <weft/sched/cancel/internal/enclosed.h>
#include <weft/sched/executor/internal/routine.h>

namespace weft {

template <awaitable A>
class [[nodiscard("it must be awaited")]] shield_operation {
 public:
  explicit shield_operation(A&& inner) : inner_(std::forward<A>(inner)) {}

  bool start(strand& self) {
    nested_.enter(detail::routine::of(self), true);
    return detail::start_or_leave(inner_, self, nested_);
  }
  result<awaited_t<A>> finish() { return detail::finish_then_leave(inner_, nested_); }

  void undo(result<awaited_t<A>>& outcome)
    requires undoable<A>
  {
    inner_.undo(outcome);
  }

 private:
  detail::nested_scope nested_;
  detail::held_operation<A> inner_;
};

template <awaitable A>
shield_operation<A> shield(A&& inner) {
  return shield_operation<A>(std::forward<A>(inner));
}

}  // namespace weft
