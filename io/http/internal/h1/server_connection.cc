#include <weft/io/http/internal/h1/server_connection.h>

#include <algorithm>
#include <utility>

#include <weft/io/http/internal/h1/responder.h>
#include <weft/io/http/internal/idle_read.h>
#include <weft/io/http/internal/server/parting.h>

namespace weft::http::detail {
namespace {

// Notes that the connection is idle, and gives until when it may be.
time_point begin_idle(connection_state& on, time_point latest) {
  for (;;) {
    const bool drains = on.timer.is_draining();
    const time_point until = drains ? std::min(latest, now() + on.with.idle_grace()) : latest;
    if (on.timer.begin_idle(on.answered_at, until, drains)) return until;
  }
}

task<ending> await_requests(transport& peer, service& with, const tls_session* session,
                            task<>& successor) {
  connection_timer timer;
  const service::entry listed(with, timer);
  connection_state on{with, peer, session, timer, successor};
  time_point until = with.options.header_timeout.after(now());
  while (on.end == ending::none) {
    until = begin_idle(on, until);
    const result<std::size_t> count = co_await idle_read(peer, on.input);
    const bool was_interrupted = timer.end_idle();
    if (count && count.value() != 0) {
      const time_point before = on.answered_at;
      co_await responder::answer_all(on);
      if (on.answered_at != before) until = with.options.idle_timeout.after(on.answered_at);
    } else if (count || !count.failure().is_cancellation()) {
      on.end = ending::quiet;
    } else if (!was_interrupted) {
      throw cancelled();
    } else if (now() >= until) {
      on.end = ending::quiet;
    }
  }
  co_return on.end;
}

}  // namespace

// Its frame is small, since an idle WebSocket keeps it too.
task<> serve_http1(transport peer, service& with, const tls_session* session) {
  const abandon_guard unless_closed{peer};
  peer.set_stall_limit(with.options.stall_timeout);
  task<> rest;
  const ending end = co_await await_requests(peer, with, session, rest);
  // The guard closes these with no wait.
  if (end == ending::broken || (end == ending::agreed && peer.has_sent_all())) co_return;
  if (end != ending::switched) rest = part_from(peer, end == ending::lingering);
  co_await rest;
}

}  // namespace weft::http::detail
