#include <weft/io/http/internal/server_connection.h>

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>
#include <utility>

#include <weft/core/task/attempt.h>
#include <weft/io/http/internal/idle_read.h>
#include <weft/io/http/internal/responder.h>
#include <weft/io/tls/errors.h>
#include <weft/sched/cancel/timeout.h>
#include <weft/sched/executor/report.h>
#include <weft/sched/executor/when_all.h>
#include <weft/sched/time/sleep.h>

namespace weft::http::detail {
namespace {

// Closing with input unread resets the connection, and the client may lose the response. So the
// server first reads on, until the client closes or for this long.
task<> read_to_the_end(transport& stream) {
  const time_point until = now() + std::chrono::seconds(2);
  co_await timeout(until, stream.shutdown());
  std::string ignored(16384, '\0');
  while (now() < until) {
    const std::size_t count = co_await timeout(until, stream.read(ignored));
    if (count == 0) break;
  }
}

task<> part(transport& stream, ending end) {
  if (end == ending::lingering) {
    const result<> read = co_await attempt(read_to_the_end(stream));
    if (!read) co_return;
  }
  (void)co_await attempt(stream.close());
}

// Notes that the connection is idle, and gives until when it may be.
time_point begin_idle(connection_state& on, time_point latest) {
  for (;;) {
    const bool drains = on.timer.is_draining();
    const time_point until = drains ? std::min(latest, now() + on.with.idle_grace()) : latest;
    if (on.timer.begin_idle(on.answered_at, until, drains)) return until;
  }
}

task<> serve_stream(transport peer, service& with, const tls_session* session) {
  const abandon_guard unless_closed{peer};
  peer.set_stall_limit(with.options.stall_timeout);
  ending end = ending::none;
  {
    connection_timer timer;
    const service::entry listed(with, timer);
    connection_state on{with, peer, session, timer};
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
    end = on.end;
  }
  // The guard closes these with no wait.
  if (end == ending::broken || (end == ending::agreed && peer.has_sent_all())) co_return;
  co_await part(peer, end);
}

task<> after_grace(const service& with) {
  co_await with.draining.wait();
  co_await sleep(with.idle_grace());
}

task<> serve_secure(transport peer, service& with) {
  auto first =
      co_await when_any(attempt(with.options.tls->handshake(std::move(peer))), after_grace(with));
  std::optional<result<tls_stream>>& secured = std::get<0>(first);
  if (!secured) co_return;
  if (!*secured) {
    // Clients that merely go away are too common to report.
    const std::error_code why = secured->error();
    if (why.category() == tls_category() && why != tls_errc::truncated)
      report_error("a client could not connect", secured->exception());
    co_return;
  }
  const tls_session session = secured->value().session();
  co_await serve_stream(transport(std::move(*secured).value()), with, &session);
}

}  // namespace

task<> serve_peer(transport peer, service& with) {
  return with.options.tls ? serve_secure(std::move(peer), with)
                          : serve_stream(std::move(peer), with, nullptr);
}

}  // namespace weft::http::detail
