#include <weft/io/http/internal/h2/server_session.h>

#include <algorithm>
#include <array>
#include <utility>

#include <weft/core/task/attempt.h>
#include <weft/io/http/errors.h>
#include <weft/io/http/internal/header_access.h>
#include <weft/io/http/internal/http2.h>
#include <weft/io/http/internal/request_access.h>
#include <weft/io/http/internal/server/parting.h>
#include <weft/sched/cancel/timeout.h>
#include <weft/sched/executor/when_all.h>
#include <weft/sched/time/sleep.h>

namespace weft::http::detail {

task<> serve_http2(transport peer, input_buffer received, service& with,
                   const tls_session* session) {
  peer.set_stall_limit(with.options.stall_timeout);
  h2::server_session connection(std::move(peer), std::move(received), with, session);
  co_await connection.run();
}

namespace h2 {

server_session::server_session(transport peer, input_buffer received, service& with,
                               const tls_session* secure)
    : session(std::move(peer), std::move(received),
              {.is_server = true,
               .max_header_bytes = with.options.max_header_bytes,
               .wide_window = 1 << 20,
               .limits = with.options.http2,
               .reading = "read the request"}),
      with_(with),
      secure_(secure),
      client_(peer_.peer_address()) {
  submit_settings(std::to_array<nghttp2_settings_entry>({
      {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, as_setting(role_.limits.max_streams)},
      {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, as_setting(role_.max_header_bytes)},
      {NGHTTP2_SETTINGS_NO_RFC7540_PRIORITIES, 1},
  }));
}

task<> server_session::run() {
  const service::entry listed(with_, *this);
  co_await with_scope([this](scope& handlers) { return serve_streams(handlers); });
}

task<> server_session::serve_streams(scope& handlers) {
  handlers_ = &handlers;
  const auto first = co_await when_any(write_frames(), read_frames(), leave_when_due());
  {
    const guard hold(mutex_);
    end(error(errc::truncated));
  }
  const bool has_said_all = std::get<0>(first).has_value();
  // A client that is still reading goes on giving its window back.
  if (has_said_all) co_await part_from(peer_, true, with_.options.stall_timeout);
  peer_.abandon_output();
  (void)co_await attempt(peer_.close());
}

task<> server_session::wait_until_idle() {
  const duration limit = with_.options.idle_timeout;
  const time_point first_request_by = with_.options.header_timeout.after(now());
  for (time_point until = std::min(first_request_by, limit.after(now())); until > now();) {
    if (co_await attempt(timeout(until, told_to_leave_.wait()))) co_return;
    const guard hold(mutex_);
    const time_point since = idle_since_.load(std::memory_order_relaxed);
    const bool has_had_none = running_ == 0 && since == time_point::max();
    until = has_had_none ? first_request_by : limit.after(std::min(since, now()));
  }
}

// A first GOAWAY stops new requests, and a round trip later the second names the last that was
// taken (RFC 9113, section 6.8).
task<> server_session::leave_when_due() {
  const server_options& options = with_.options;
  co_await wait_until_idle();
  {
    const guard hold(mutex_);
    if (is_over_) co_return;
    checked(nghttp2_submit_shutdown_notice(nghttp2_));
    checked(nghttp2_submit_ping(nghttp2_, 0, nullptr));
    wake_sender();
  }
  (void)co_await attempt(timeout(with_.idle_grace(), has_answered_ping_.wait()));
  {
    const guard hold(mutex_);
    say_goodbye();
  }
  // Streams can be left that no G waits for: half a header, or a response with no window.
  for (bool was_idle = false;;) {
    co_await sleep(options.stall_timeout);
    const guard hold(mutex_);
    if (std::exchange(was_idle, running_ == 0) && was_idle) co_return;
  }
}

void server_session::drain_if_idle_since(time_point latest) noexcept {
  if (idle_since_.load(std::memory_order_relaxed) <= latest) drain();
}

void server_session::on_control_frame(const nghttp2_frame& frame) noexcept {
  if (frame.hd.type == NGHTTP2_PING && (frame.hd.flags & NGHTTP2_FLAG_ACK) != 0)
    has_answered_ping_.set();
}

std::shared_ptr<stream> server_session::accept_stream() {
  if (running_ / 2 >= role_.limits.max_streams) return nullptr;
  auto made =
      std::allocate_shared<request_stream>(weft::detail::cached_allocator<request_stream>());
  constexpr std::size_t usual_size = 240;
  header_access::reserve(made->fields, usual_size);
  return made;
}

bool server_session::take_field(stream& of, std::string_view name, std::string_view value) {
  auto& asked = static_cast<request_stream&>(of);
  if (name == ":method") {
    asked.method = value;
  } else if (name == ":path") {
    asked.target = value;
  } else if (name == ":authority" || name == "host") {
    const bool is_first = !std::exchange(asked.has_authority, true);
    if (is_first) header_access::add_unchecked(asked.fields, "host", value);
    if (is_first ? !is_authority(value) : !equal_ignoring_case(*asked.fields.get("host"), value))
      asked.has_bad_host = true;
  } else if (name == "cookie") {
    asked.cookies.append(asked.cookies.empty() ? "" : "; ").append(value);
  } else {
    return name.starts_with(':');
  }
  return true;
}

void server_session::on_head(stream& of) {
  auto& asked = static_cast<request_stream&>(of);
  if (!asked.cookies.empty()) header_access::add_unchecked(asked.fields, "cookie", asked.cookies);
  fresh_.push_back(std::static_pointer_cast<request_stream>(of.while_open));
  asked.has_head = true;
  asked.is_cancellable = asked.method == "GET" || asked.method == "HEAD";
  if (running_++ == 0) idle_since_.store(time_point::max(), std::memory_order_relaxed);
}

void server_session::on_broken(stream& which) noexcept {
  auto& asked = static_cast<request_stream&>(which);
  // Cancelling comes first, so that work which races `abandoned` has one way to end.
  if (asked.is_cancellable) asked.work.fire();
  if (asked.abandoned != nullptr) asked.abandoned->set();
}

void server_session::after_input() {
  if (fresh_.empty()) return;
  const time_point arrival =
      with_.options.max_queue_time ? now() - peer_.time_since_input() : time_point();
  starting_.fetch_add(fresh_.size(), std::memory_order_relaxed);
  for (std::shared_ptr<request_stream>& each : fresh_) {
    each->arrived_at = arrival;
    handlers_->go(answer(std::move(each)));
  }
  fresh_.clear();
}

}  // namespace h2
}  // namespace weft::http::detail
