#include <weft/io/http/internal/h1/client_watch.h>

#include <algorithm>
#include <chrono>
#include <new>
#include <optional>
#include <utility>

#include <weft/core/task/attempt.h>
#include <weft/io/stream/internal/stall_watch.h>
#include <weft/io/tls/errors.h>
#include <weft/sched/cancel/shield.h>
#include <weft/sched/channel/select.h>
#include <weft/sched/executor/report.h>
#include <weft/sched/executor/when_all.h>
#include <weft/sched/time/sleep.h>

namespace weft::http::detail {
namespace {

constexpr std::chrono::seconds half_closed_grace(1);
// Beyond this, what the client sends is left in the socket, so that it is held back.
constexpr std::size_t most_read_ahead = 64 * 1024;

}  // namespace

void client_watch::begin(work kind) {
  // A client that has only stopped sending may have sent another request, with a grace of its own.
  if (told_ && kind != work::streamed_body) [[unlikely]] {
    told_ = false;
    abandoned_.reset();
  }
  kind_ = kind;
  silent_since_.store(kind == work::streamed_body ? time_point::max() : time_point::min(),
                      std::memory_order_relaxed);
  timer_.begin_work(*this);
}

task<> client_watch::stop_looking() {
  signals_->work_ended.set();
  co_await shield(signals_->looked.wait());
  signals_->work_ended.reset();
  signals_->looked.reset();
}

void client_watch::ask_to_look() noexcept {
  share_input();
  service_.send_on(*this);
}

void client_watch::start(scope& in) noexcept try {
  in.go(look(std::unique_ptr<event, set_event>(&signals_->looked)));
} catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the work goes unwatched
}

task<> client_watch::look(std::unique_ptr<event, set_event> /*looked*/) {
  const auto first = co_await attempt(when_any(signals_->work_ended.wait(), await_departure()));
  if (!first) report_error("a client could not be watched", first.failure());
  if (!first || std::get<0>(first.value())) co_return;
  // Cancelling comes first, so that work which races `abandoned` has one way to end.
  cancelled_the_work_ = kind_ != work::unsafe_handler;
  if (cancelled_the_work_) timer_.cancel_work();
  told_ = true;
  abandoned_.set();
}

task<> client_watch::await_departure() {
  for (;;) {
    const auto first = co_await when_any(signals_->input_wanted.wait(), read_ahead());
    const std::optional<finding> found = std::get<1>(first);
    if (found == finding::broken) co_return;
    if (found == finding::ended) break;
    // While the body is being read, a read here would only be cancelled for each piece.
    if (!found) co_await sleep(look_interval);
    if (found == finding::full)
      co_await select(signals_->input_used.wait(), sleep(half_closed_grace));
  }
  co_await await_silence();
}

task<client_watch::finding> client_watch::read_ahead() {
  const auto turn = co_await signals_->input.lock();
  if (wire_.input.unparsed().size() >= most_read_ahead) {
    signals_->input_used.reset();
    co_return wire_.stream.is_broken() ? finding::broken : finding::full;
  }
  const result<std::size_t> count = co_await attempt(wire_.stream.read(wire_.input.space()));
  // Many TLS clients shut their side of the socket without a close_notify.
  if (!count) co_return count.error() == tls_errc::truncated ? finding::ended : finding::broken;
  wire_.input.received(count.value());
  co_return count.value() == 0 ? finding::ended : finding::more;
}

task<> client_watch::await_silence() {
  weft::detail::stall_watch taking(service_.options.stall_timeout, half_closed_grace);
  for (time_point since = now(); now() - since < half_closed_grace;) {
    co_await sleep(since + half_closed_grace);
    since = std::clamp(silent_since_.load(std::memory_order_relaxed), since, now());
    // A client that had closed would have answered what is still queued with a reset.
    const std::size_t queued = wire_.stream.unacknowledged();
    if (!taking.is_stalled(queued) && queued != 0 && !wire_.stream.is_broken()) since = now();
  }
}

task<body_piece> client_watch::read_content(wait_limits wait, std::size_t at_once) {
  std::optional<mutex::guard> turn = signals_->input.try_lock();
  if (!turn) {
    signals_->input_wanted.set();
    const struct withdrawal {
      ~withdrawal() { wanted.reset(); }
      event& wanted;
    } however_it_ends{signals_->input_wanted};
    turn = co_await signals_->input.lock();
  }
  signals_->input_used.set();
  co_return co_await wire_.read_content(wait, at_once);
}

async_generator<std::string> client_watch::pieces_of(async_generator<std::string> body) {
  silent_since_.store(now(), std::memory_order_relaxed);
  while (std::optional<std::string> piece = co_await body.next()) {
    if (piece->empty()) continue;
    silent_since_.store(time_point::max(), std::memory_order_relaxed);
    co_yield std::move(*piece);
    silent_since_.store(now(), std::memory_order_relaxed);
  }
  silent_since_.store(time_point::max(), std::memory_order_relaxed);
}

}  // namespace weft::http::detail
