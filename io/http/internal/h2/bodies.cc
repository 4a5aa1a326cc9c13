// How the G of a stream reads and sends a body.
#include <optional>
#include <utility>

#include <weft/io/http/internal/body_access.h>
#include <weft/io/http/internal/h2/session.h>
#include <weft/io/http/internal/h2/waiting.h>
#include <weft/sched/executor/when_all.h>
#include <weft/sched/executor/yield.h>
#include <weft/sched/time/sleep.h>

namespace weft::http::detail::h2 {
namespace {

constexpr std::size_t most_wide_streams = 8;
// Small pieces gather until there is this much.
constexpr std::size_t most_backlog = 32 * 1024;

task<> until_set(const event& end, task<> work) { co_await when_any(std::move(work), end.wait()); }

}  // namespace

task<body_piece> session::read_piece(stream& from, wait_limits wait, std::size_t at_once) {
  body_piece piece;
  do {
    // A peer that always has more would otherwise never meet the deadline.
    if (wait.end != time_point::max() && now() >= wait.end)
      error(weft::detail::timeout_code()).raise();
    co_await wait_for(from, from.readable, wait.next(),
                      [&from] { return !from.received.empty() || from.has_all_input; });
    const guard hold(mutex_);
    // A length that a peer only claims must not cost memory.
    const std::size_t needed = piece.content.size() + from.received.size();
    if (at_once != 0 && from.length && needed > piece.content.capacity())
      piece.content.reserve(std::min<std::uint64_t>(*from.length, 64 * needed));
    take_input(from, piece);
  } while (!piece.is_last && piece.content.size() <= at_once);
  co_return piece;
}

void session::take_input(stream& from, body_piece& into) {
  const std::size_t count = from.received.size();
  if (into.content.empty() && into.content.capacity() < count)
    into.content = std::move(from.received);
  else
    into.content += from.received;
  from.received.clear();
  into.is_last = from.has_all_input;
  if (into.is_last) into.trailers = std::move(from.trailers);
  if (into.is_last || !from.listed()) return;
  checked(nghttp2_session_consume_stream(nghttp2_, from.id, count));
  if (!from.has_wide_window && wide_streams_ < most_wide_streams && count >= small_body / 2) {
    checked(nghttp2_session_set_local_window_size(nghttp2_, 0, from.id, role_.wide_window));
    from.has_wide_window = true;
    ++wide_streams_;
  }
  if (nghttp2_session_want_write(nghttp2_) != 0) wake_sender();
}

void session::resume(stream& which) noexcept {
  if (std::exchange(which.is_deferred, false)) nghttp2_session_resume_data(nghttp2_, which.id);
  wake_sender();
}

bool session::queue(stream& to, std::string piece) {
  const guard hold(mutex_);
  if (to.broken) to.broken.raise();
  if (to.has_all_output) return true;
  if (to.backlog() == 0)
    to.unsent = std::move(piece);
  else
    to.unsent += piece;
  resume(to);
  return to.unsent.size() < most_backlog;
}

// A stream that only waits its turn on a connection which is moving has not stalled.
template <std::predicate Done>
task<> session::wait_for_peer(stream& to, wait_limits wait, Done is_done) {
  for (std::uint64_t own = UINT64_MAX, all = 0;;) {
    {
      const guard hold(mutex_);
      if (is_done()) co_return;
      if (to.broken) to.broken.raise();
      const bool is_shut_out =
          nghttp2_session_get_stream_remote_window_size(nghttp2_, to.id) <= 0 ||
          (nghttp2_session_get_remote_window_size(nghttp2_) <= 0 && all == content_sent_);
      if ((own == to.sent && is_shut_out) || now() >= wait.end) {
        const failure why = failure::system(weft::detail::timeout_code(),
                                            "send a body that the peer does not take");
        to.has_stalled = true;
        // A client's response may come all the same.
        if (role_.is_server) reset(to, NGHTTP2_CANCEL, why);
        why.raise();
      }
      own = to.sent;
      all = content_sent_;
    }
    if (co_await attempt(wait_for(to, to.writable, wait.next(), is_done))) co_return;
  }
}

task<> session::wait_until_sent(stream& to, wait_limits wait) {
  return wait_for_peer(to, wait, [&to] { return to.has_sent_all; });
}

task<> session::send_pieces(stream& to, async_generator<std::string> pieces, wait_limits wait) {
  const auto is_taken = [&to] { return to.backlog() == 0; };
  for (;;) {
    result<std::optional<std::string>> piece = co_await attempt(timeout(wait.end, pieces.next()));
    if (!piece) {
      // What came before the error is still sent, with the head.
      (void)co_await attempt(wait_for_peer(to, wait, is_taken));
      piece.value();
    }
    if (!piece.value()) co_return;
    if (!piece.value()->empty() && !queue(to, std::move(*piece.value())))
      co_await wait_for_peer(to, wait, is_taken);
  }
}

task<> session::send_heartbeats(stream& to, const body_extras& extras) {
  for (;;) {
    co_await sleep(extras.heartbeat->interval);
    (void)queue(to, std::string(extras.heartbeat->text));
  }
}

task<> session::send_body(stream& to, body& content, wait_limits wait) {
  task<> sending = send_pieces(to, body_access::pieces_to_send(content), wait);
  const body_extras* const extras = body_access::find_extras(content);
  if (extras != nullptr && extras->ends_at != nullptr)
    sending = until_set(*extras->ends_at, std::move(sending));
  if (extras != nullptr && extras->heartbeat)
    co_await when_any(std::move(sending), send_heartbeats(to, *extras));
  else
    co_await sending;
  {
    const guard hold(mutex_);
    if (to.broken) to.broken.raise();
    if (extras != nullptr) to.own_trailers = extras->trailers;
    to.has_all_output = true;
    resume(to);
  }
  co_await wait_until_sent(to, wait);
}

}  // namespace weft::http::detail::h2
