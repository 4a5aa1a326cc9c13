// finally(body, cleanup): awaits `body`, and then `cleanup` under a shield, however the body ended.
// It is for clean-ups that must wait, which destructors and catch blocks cannot.
//
//   co_await weft::finally(talk(peer), [&] { return say_goodbye(peer); });
//
// Each is an awaitable, or a callable that may return one, and is moved in. It gives the body's
// result. If both fail, the body's error is thrown and later_errors() has the other; an error in
// the clean-up replaces a cancellation, or a value, which goes back if a recv() took it.
//
// Cancellation: it reaches the body and not the clean-up, and is thrown once that has ended.
#pragma once

#include <utility>

#include <weft/sched/cancel/internal/outcome_of.h>
#include <weft/sched/cancel/shield.h>
#include <weft/sched/executor/internal/invocation.h>

namespace weft {

namespace detail {

template <operation Body, operation Cleanup>
task<awaited_t<Body>> run_finally(Body body, Cleanup cleanup) {
  outcome_of<Body> running{body, {}};
  result<awaited_t<Body>> outcome = co_await running;

  shield_operation<Cleanup&> shielded(cleanup);
  outcome_of<decltype(shielded)> cleaning{shielded, {}};
  auto cleaned = co_await cleaning;

  failure why = outcome.failure();
  why.merge(std::move(cleaned).failure());
  if constexpr (undoable<Body>)
    if (why && outcome) body.undo(outcome);
  if (why) why.raise();
  co_return std::move(outcome).value();
}

}  // namespace detail

template <detail::startable Body, detail::startable Cleanup>
auto finally(Body&& body, Cleanup&& cleanup) {
  return detail::run_finally(detail::own_operation(std::forward<Body>(body)),
                             detail::own_operation(std::forward<Cleanup>(cleanup)));
}

}  // namespace weft
