// session::wait_for(), for the files that call it.
#pragma once

#include <concepts>

#include <weft/core/task/attempt.h>
#include <weft/io/http/internal/h2/session.h>
#include <weft/sched/cancel/timeout.h>

namespace weft::http::detail::h2 {

template <std::predicate Ready>
task<> session::wait_for(stream& on, event& signal, time_point until, Ready is_ready) {
  for (;;) {
    {
      const guard hold(mutex_);
      if (is_ready()) co_return;
      if (on.broken) on.broken.raise();
      signal.reset();
    }
    const struct waiting {
      ~waiting() { in.end_waiting(); }
      session& in;
    } however_it_ends{*this};
    begin_waiting();
    const result<> woken = co_await attempt(timeout(until, signal.wait()));
    if (!woken) error(woken.error()).raise();
  }
}

}  // namespace weft::http::detail::h2
