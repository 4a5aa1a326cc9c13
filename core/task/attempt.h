// attempt(awaitable): the awaitable's result<T>, in place of any exception but `cancelled`.
//
//   if (auto got = co_await weft::attempt(peer.read(buffer))) use(got.value());
//   else log(got.error());
//
// For a primitive operation, also under timeout(), nothing is thrown on the way.
//
// Cancellation: `cancelled` is thrown as it would be without this.
// Threads: as for the awaitable.
// Lifetimes: an rvalue is moved in; an lvalue is borrowed.
#pragma once

#include <utility>

#include <weft/core/task/awaitable.h>

namespace weft {

template <awaitable A>
class [[nodiscard("it must be awaited")]] attempt_operation {
 public:
  explicit attempt_operation(A&& inner) : inner_(std::forward<A>(inner)) {}

  bool start(strand& self) {
    try {
      return inner_.start(self);
    } catch (...) {
      refused_ = failure::current();
      return true;
    }
  }

  result<result<awaited_t<A>>> finish() {
    try {
      return wrap(refused_ ? std::move(refused_) : inner_.finish());
    } catch (...) {
      // As when moving the value throws.
      return wrap(failure::current());
    }
  }

  void undo(result<result<awaited_t<A>>>& outcome)
    requires undoable<A>
  {
    if (outcome.value()) inner_.undo(outcome.value());
  }

 private:
  static result<result<awaited_t<A>>> wrap(result<awaited_t<A>>&& outcome) {
    if (!outcome && outcome.failure().is_cancellation()) return failure::cancellation();
    return result<result<awaited_t<A>>>(std::in_place, std::move(outcome));
  }

  detail::held_operation<A> inner_;
  failure refused_;
};

template <awaitable A>
attempt_operation<A> attempt(A&& inner) {
  return attempt_operation<A>(std::forward<A>(inner));
}

}  // namespace weft
