// An operation is anything that a G can wait for: a task, a sleep, a read, a timeout around one.
// Tasks (`co_await op`) and fibers (`wait(op)`) drive it through the same two calls:
//
//   bool start(strand&)   Begins. True if it is already over. Otherwise it has told the strand what
//                         to do meanwhile: run another frame, or pause. If it throws, it has had no
//                         effect. It may be moved before this call, and not after.
//   result<T> finish()    Called once it is over.
//
// One that takes something from a shared source may add a third:
//
//   void undo(result<T>&) Given the success that finish() gave, returns what it took. when_all and
//                         when_any call it before they drop a result to throw.
//
// To write one that parks, derive from weft::waiter (<weft/sched/waiter.h>).
#pragma once

#include <concepts>
#include <type_traits>
#include <utility>

#include <weft/core/task/result.h>
#include <weft/core/task/strand.h>

namespace weft {

template <class Op>
concept operation = requires(std::remove_cvref_t<Op>& op, strand& self) {
  { op.start(self) } -> std::same_as<bool>;
  typename decltype(op.finish())::value_type;
};

template <class Op>
concept undoable = operation<Op> && requires(std::remove_cvref_t<Op>& op,
                                             decltype(op.finish())& outcome) { op.undo(outcome); };

}  // namespace weft
