#include <weft/io/http/internal/client_watch.h>

#include <algorithm>
#include <chrono>
#include <optional>
#include <utility>

#include <weft/core/task/attempt.h>
#include <weft/io/stream/internal/stall_watch.h>
#include <weft/io/tls/errors.h>
#include <weft/sched/channel/select.h>
#include <weft/sched/executor/when_all.h>
#include <weft/sched/time/sleep.h>

namespace weft::http::detail {
namespace {

constexpr std::chrono::milliseconds look_interval(250);
constexpr std::chrono::seconds half_closed_grace(1);
// Beyond this, what the client sends is left in the socket, so that it is held back.
constexpr std::size_t most_read_ahead = 64 * 1024;

}  // namespace

client_watch::~client_watch() {
  if (was_ever_set_) clear();
}

void client_watch::begin(work kind) {
  // A client that has only stopped sending may have sent another request, with a grace of its own.
  if (told_ && kind != work::streamed_body) [[unlikely]] {
    told_ = false;
    abandoned_.reset();
  }
  kind_ = kind;
  silent_since_.store(kind == work::streamed_body ? time_point::max() : time_point::min(),
                      std::memory_order_relaxed);
  // Hands the input and `kind_` to fire(), and sees that an earlier fire() is done with the timer.
  if ((state_.exchange(armed | working, std::memory_order_acq_rel) & armed) != 0) return;
  was_ever_set_ = true;
  set(now() + look_interval);
}

bool client_watch::end() noexcept {
  constexpr auto others = static_cast<std::uint8_t>(~working);
  return (state_.fetch_and(others, std::memory_order_acq_rel) & looking) != 0;
}

void client_watch::fire() noexcept {
  std::uint8_t seen = state_.load(std::memory_order_relaxed);
  while (!state_.compare_exchange_weak(seen, (seen & working) != 0 ? looking : 0,
                                       std::memory_order_acq_rel)) {
  }
  if ((seen & working) != 0) due_.set();
}

task<> client_watch::stop_looking() {
  work_ended_.set();
  co_await looked_.wait();
  // The work may have ended by itself just as it was cancelled.
  if (cancelled_the_work_) throw cancelled();
  work_ended_.reset();
  looked_.reset();
  state_.store(0, std::memory_order_relaxed);
}

void client_watch::start_looking(scope& connection) {
  due_.reset();
  connection.go(look(connection));
}

task<> client_watch::look(scope& connection) {
  const auto first = co_await when_any(work_ended_.wait(), await_departure());
  if (!std::get<0>(first)) {
    // Cancelling comes first, so that work which races `abandoned` has one way to end.
    cancelled_the_work_ = kind_ != work::unsafe_handler;
    if (cancelled_the_work_) connection.cancel();
    told_ = true;
    abandoned_.set();
  }
  looked_.set();
}

task<> client_watch::await_departure() {
  for (;;) {
    const auto first = co_await when_any(input_wanted_.wait(), read_ahead());
    const std::optional<finding> found = std::get<1>(first);
    if (found == finding::broken) co_return;
    if (found == finding::ended) break;
    // While the body is being read, a read here would only be cancelled for each piece.
    if (!found) co_await sleep(look_interval);
    if (found == finding::full) co_await select(input_used_.wait(), sleep(half_closed_grace));
  }
  co_await await_silence();
}

task<client_watch::finding> client_watch::read_ahead() {
  const auto turn = co_await input_.lock();
  if (wire_.unparsed().size() >= most_read_ahead) {
    input_used_.reset();
    co_return wire_.stream.is_broken() ? finding::broken : finding::full;
  }
  const result<std::size_t> count = co_await attempt(wire_.stream.read(wire_.input_space()));
  // Many TLS clients shut their side of the socket without a close_notify.
  if (!count) co_return count.error() == tls_errc::truncated ? finding::ended : finding::broken;
  wire_.received(count.value());
  co_return count.value() == 0 ? finding::ended : finding::more;
}

task<> client_watch::await_silence() {
  weft::detail::stall_watch taking(stall_limit_, half_closed_grace);
  for (time_point since = now(); now() - since < half_closed_grace;) {
    co_await sleep(since + half_closed_grace);
    since = std::clamp(silent_since_.load(std::memory_order_relaxed), since, now());
    // A client that had closed would have answered what is still queued with a reset.
    const std::size_t queued = wire_.stream.unacknowledged();
    if (!taking.is_stalled(queued) && queued != 0 && !wire_.stream.is_broken()) since = now();
  }
}

task<std::string> client_watch::read_content(wait_limits wait) {
  std::optional<mutex::guard> turn = input_.try_lock();
  if (!turn) {
    input_wanted_.set();
    const struct withdrawal {
      ~withdrawal() { wanted.reset(); }
      event& wanted;
    } however_it_ends{input_wanted_};
    turn = co_await input_.lock();
  }
  input_used_.set();
  co_return co_await wire_.read_content(wait);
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
