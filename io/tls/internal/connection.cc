#include <weft/io/tls/internal/connection.h>

#include <algorithm>
#include <chrono>
#include <stdexcept>
#include <utility>

#include <weft/core/task/attempt.h>
#include <weft/io/net/internal/linger.h>
#include <weft/sched/cancel/timeout.h>
#include <weft/sched/executor/when_all.h>

namespace weft::detail {
namespace {

using outcome_kind = tls_engine::step::kind;

// For a fatal alert to a peer that may not be reading.
constexpr std::chrono::seconds parting_time(1);

constexpr const char* shaking = "TLS handshake with";
constexpr const char* reading_from = "TLS read from";
constexpr const char* writing_to = "TLS write to";

}  // namespace

tls_connection::tls_connection(transport beneath, openssl_ptr<SSL> configured,
                               std::shared_ptr<const void> settings, std::string name)
    : beneath_(std::move(beneath)),
      settings_(std::move(settings)),
      engine_(std::move(configured)),
      name_(std::move(name)) {}

void tls_connection::fail(const char* doing, std::error_code code,
                          const std::string& reason) const {
  std::string what = std::string(doing) + ' ';
  what += !name_.empty() ? name_ : peer() != address() ? peer().to_string() : "the client";
  throw std::system_error(code, reason.empty() ? what : what + " (" + reason + ')');
}

task<> tls_connection::receive(const char* doing) {
  const std::size_t count = co_await beneath_.read(engine_.input_space());
  if (count == 0) fail(doing, tls_errc::truncated);
  engine_.received(count);
}

void tls_connection::set_trailer(std::size_t size) noexcept {
  trailer_ = std::min<std::size_t>(size, UINT32_MAX);
  if (const endpoint_ref& socket = beneath_.socket())
    socket->trailer_size.store(static_cast<std::uint32_t>(trailer_), std::memory_order_relaxed);
}

// Those that hold nothing of the user's. Cancelled, it leaves the rest to go first next time.
task<> tls_connection::send_own_records() {
  engine_.take_output(sending_);
  std::string_view rest = sending_;
  try {
    while (!rest.empty()) {
      const std::size_t count = co_await beneath_.write(rest);
      rest.remove_prefix(count);
      set_trailer(trailer_ + count);
    }
  } catch (const cancelled&) {
    engine_.put_back(rest);
    throw;
  }
}

task<> tls_connection::send_answer() {
  const auto turn = co_await writers_.lock();
  if (writing_ != writing::open) co_return;
  const result<> sent = co_await attempt(send_own_records());
  if (!sent) writing_ = writing::cut_short;
}

task<tls_stream> tls_connection::handshake(reference keep) {
  for (;;) {
    const tls_engine::step step = engine_.handshake();
    if (step.outcome == outcome_kind::done) break;
    if (step.outcome == outcome_kind::ended) fail(shaking, tls_errc::refused, "it closed");
    if (step.outcome == outcome_kind::failed) {
      // The alert that tells the peer why.
      (void)co_await attempt(timeout(parting_time, send_own_records()));
      fail(shaking, step.problem, step.reason);
    }
    co_await send_own_records();
    co_await receive(shaking);
  }
  session_ = engine_.describe();
  // All that a TLS 1.3 server has left to send is session tickets. They go with the first write,
  // since a client that only writes would leave them unread, and so close with a reset.
  if (!engine_.is_server() || session_.version == tls_version::v1_2) co_await send_own_records();
  co_return tls_stream(std::move(keep));
}

task<std::size_t> tls_connection::read(reference /*keep*/, mutable_buffer into) {
  if (into.empty()) refuse_empty_buffer();
  const auto turn = co_await readers_.lock();
  for (;;) {
    if (closed_.load(std::memory_order_relaxed))
      fail(reading_from, std::make_error_code(std::errc::bad_file_descriptor));
    const tls_engine::step step = engine_.decrypt(into);
    owes_answer_ = owes_answer_ || step.made_output;
    if (step.outcome == outcome_kind::failed) {
      if (std::exchange(owes_answer_, false))
        (void)co_await attempt(timeout(parting_time, send_answer()));
      fail(reading_from, step.problem, step.reason);
    }
    if (step.outcome != outcome_kind::needs_input) co_return step.count;
    if (owes_answer_) [[unlikely]] {
      // The peer may wait for the answer before it writes, or write before it makes room for it.
      const auto both = co_await when_any(send_answer(), receive(reading_from));
      owes_answer_ = !std::get<0>(both);
    } else {
      co_await receive(reading_from);
    }
  }
}

void tls_connection::check_writable() const {
  if (closed_.load(std::memory_order_relaxed))
    fail(writing_to, std::make_error_code(std::errc::bad_file_descriptor));
  if (writing_ != writing::open)
    fail(writing_to, std::make_error_code(std::errc::broken_pipe),
         writing_ == writing::shut ? "after shutdown" : "an earlier write was cut short");
}

task<std::size_t> tls_connection::send_records(const_buffer bytes, std::size_t most) {
  const tls_engine::step step =
      engine_.encrypt(bytes.first(std::min(bytes.size(), most * tls_engine::record_size)));
  if (step.outcome == outcome_kind::failed) fail(writing_to, step.problem, step.reason);
  if (step.outcome != outcome_kind::done) fail(writing_to, tls_errc::protocol);
  engine_.take_output(sending_);
  set_trailer(0);
  co_await beneath_.write_all(sending_);
  co_return step.count;
}

task<std::size_t> tls_connection::write(reference /*keep*/, const_buffer bytes) {
  const auto turn = co_await writers_.lock();
  check_writable();
  if (bytes.empty()) co_return 0;
  writing_ = writing::cut_short;
  const std::size_t count = co_await send_records(bytes, 1);
  writing_ = writing::open;
  co_return count;
}

task<> tls_connection::write_all(reference /*keep*/, const_buffer bytes, std::size_t* written) {
  std::size_t unreported = 0;
  std::size_t& sent = written != nullptr ? *written : unreported;
  sent = 0;
  const auto turn = co_await writers_.lock();
  check_writable();
  writing_ = writing::cut_short;
  // Of a write that fails, nobody can tell which records were whole.
  const std::size_t records_at_once = written != nullptr ? 1 : 8;
  while (sent < bytes.size()) {
    const std::size_t count = co_await send_records(bytes.subspan(sent), records_at_once);
    sent += count;
  }
  if (bytes.size() > tls_engine::record_size) engine_.shrink_output(sending_);
  writing_ = writing::open;
}

task<> tls_connection::send_goodbye() {
  writing_ = writing::cut_short;
  const tls_engine::step step = engine_.say_goodbye();
  if (step.outcome == outcome_kind::failed) fail(writing_to, step.problem, step.reason);
  co_await send_own_records();
  writing_ = writing::shut;
}

task<> tls_connection::shutdown(reference /*keep*/) {
  const auto turn = co_await writers_.lock();
  if (writing_ == writing::shut) co_return;
  check_writable();
  co_await send_goodbye();
  co_await beneath_.shutdown();
}

task<> tls_connection::say_goodbye_if_whole() {
  const auto turn = writers_.try_lock();
  const auto cut_short = [this] {
    if (const endpoint_ref& socket = beneath_.socket()) socket->cut_output_short();
  };
  if (!turn || writing_ == writing::cut_short) cut_short();
  if (!turn || writing_ != writing::open) co_return;
  if (!beneath_.has_stall_limit()) beneath_.set_stall_limit(linger_stall_limit);
  const result<> said = co_await attempt(send_goodbye());
  // A peer that has left may have had all the rest, which closing finds out.
  if (said.error() != std::errc::timed_out) co_return;
  cut_short();
  fail("TLS close to", said.error(), "the peer takes nothing");
}

task<> tls_connection::close(reference /*keep*/) {
  if (closed_.exchange(true, std::memory_order_relaxed)) co_return;
  failure why;
  try {
    co_await say_goodbye_if_whole();
  } catch (...) {
    why = failure::current();
  }
  // Not under finally(), whose shield would keep a cancellation from the wait for the peer.
  const result<> closed = co_await attempt(beneath_.close());
  why.merge(closed.failure());
  if (why) why.raise();
}

}  // namespace weft::detail
