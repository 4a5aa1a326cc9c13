#include <weft/io/tls/internal/connection.h>

#include <algorithm>
#include <chrono>
#include <stdexcept>
#include <utility>

#include <weft/core/attempt.h>
#include <weft/sched/finally.h>
#include <weft/sched/timeout.h>

namespace weft::detail {
namespace {

using outcome_kind = tls_engine::step::kind;

// For a last word to a peer that may not be reading.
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

task<> tls_connection::send() {
  engine_.take_output(sending_);
  if (!sending_.empty()) co_await beneath_.write_all(sending_);
}

task<tls_stream> tls_connection::handshake(reference keep) {
  for (;;) {
    const tls_engine::step step = engine_.handshake();
    if (step.outcome == outcome_kind::done) break;
    if (step.outcome == outcome_kind::ended) fail(shaking, tls_errc::refused, "it closed");
    if (step.outcome == outcome_kind::failed) {
      // The alert that tells the peer why.
      (void)co_await attempt(timeout(parting_time, send()));
      fail(shaking, step.problem, step.reason);
    }
    co_await send();
    co_await receive(shaking);
  }
  session_ = engine_.describe();
  // All that a TLS 1.3 server has left to send is session tickets. They go with the first write,
  // since a client that only writes would leave them unread, and so close with a reset.
  if (!engine_.is_server() || session_.version == tls_version::v1_2) co_await send();
  co_return tls_stream(std::move(keep));
}

task<std::size_t> tls_connection::read(reference /*keep*/, mutable_buffer into) {
  if (into.empty()) refuse_empty_buffer();
  const auto turn = co_await readers_.lock();
  for (;;) {
    if (closed_.load(std::memory_order_relaxed))
      fail(reading_from, std::make_error_code(std::errc::bad_file_descriptor));
    const tls_engine::step step = engine_.decrypt(into);
    if (step.outcome == outcome_kind::failed) fail(reading_from, step.problem, step.reason);
    if (step.outcome != outcome_kind::needs_input) co_return step.count;
    co_await receive(reading_from);
  }
}

void tls_connection::check_writable() const {
  if (closed_.load(std::memory_order_relaxed))
    fail(writing_to, std::make_error_code(std::errc::bad_file_descriptor));
  if (writing_ != writing::open)
    fail(writing_to, std::make_error_code(std::errc::broken_pipe),
         writing_ == writing::shut ? "after shutdown" : "an earlier write was cut short");
}

task<std::size_t> tls_connection::send_record(const_buffer bytes) {
  const tls_engine::step step =
      engine_.encrypt(bytes.first(std::min(bytes.size(), tls_engine::record_size)));
  if (step.outcome == outcome_kind::failed) fail(writing_to, step.problem, step.reason);
  if (step.outcome != outcome_kind::done) fail(writing_to, tls_errc::protocol);
  engine_.take_output(sending_);
  co_await beneath_.write_all(sending_);
  co_return step.count;
}

task<std::size_t> tls_connection::write(reference /*keep*/, const_buffer bytes) {
  const auto turn = co_await writers_.lock();
  check_writable();
  if (bytes.empty()) co_return 0;
  writing_ = writing::cut_short;
  const std::size_t count = co_await send_record(bytes);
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
  while (sent < bytes.size()) {
    const std::size_t count = co_await send_record(bytes.subspan(sent));
    sent += count;
  }
  writing_ = writing::open;
}

task<> tls_connection::send_goodbye() {
  writing_ = writing::cut_short;
  const tls_engine::step step = engine_.say_goodbye();
  if (step.outcome == outcome_kind::failed) fail(writing_to, step.problem, step.reason);
  co_await send();
  writing_ = writing::shut;
}

task<> tls_connection::shutdown(reference /*keep*/) {
  const auto turn = co_await writers_.lock();
  if (writing_ == writing::shut) co_return;
  check_writable();
  co_await send_goodbye();
  co_await beneath_.shutdown();
}

task<> tls_connection::part_politely() {
  const auto turn = writers_.try_lock();
  if (turn && writing_ == writing::open)
    (void)co_await attempt(timeout(parting_time, send_goodbye()));
}

task<> tls_connection::close(reference /*keep*/) {
  if (closed_.exchange(true, std::memory_order_relaxed)) co_return;
  co_await finally(part_politely(), beneath_.close());
}

}  // namespace weft::detail
