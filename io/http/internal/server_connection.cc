#include <weft/io/http/internal/server_connection.h>

#include <stdexcept>
#include <utility>

#include <weft/core/task/attempt.h>
#include <weft/io/http/internal/body_access.h>
#include <weft/io/http/internal/date.h>
#include <weft/io/http/internal/header_access.h>
#include <weft/io/http/internal/text.h>
#include <weft/sched/cancel/timeout.h>
#include <weft/sched/channel/select.h>
#include <weft/sched/executor/report.h>
#include <weft/sched/executor/when_all.h>
#include <weft/sched/executor/yield.h>

namespace weft::http::detail {
namespace {

// Responses gather until there is this much.
constexpr std::size_t batch_bytes = 32 * 1024;
// The most of an unread body that is worth reading in order to keep the connection.
constexpr std::uint64_t worth_discarding = 64 * 1024;
// Closing with input unread resets the connection, and the client may lose the response. So the
// server first reads on, until the client closes or for this long.
constexpr std::chrono::seconds linger_time(2);

constexpr std::string_view continue_line = "HTTP/1.1 100 Continue\r\n\r\n";

response bare_error(int status) { return text(std::string(reason_phrase(status)) + '\n', status); }

int status_for_fault(std::error_code code) noexcept {
  if (code == errc::header_too_large) return 431;
  if (code == errc::unsupported_coding) return 501;
  if (code == std::errc::timed_out) return 408;
  return 400;
}

// A status line and the fields but those of framing. True if they ask to close.
bool append_head(std::string& to, const response& answer) {
  if (answer.status == 200) {
    to += "HTTP/1.1 200 OK\r\n";
  } else {
    to += "HTTP/1.1 ";
    append_number(to, static_cast<std::uint64_t>(answer.status));
    to.append(" ").append(reason_phrase(answer.status)).append("\r\n");
  }
  bool dated = false;
  bool closes = false;
  for (const field each : answer.headers) {
    dated = dated || equal_ignoring_case(each.name, "Date");
    if (!is_framing_field(each.name))
      append_field(to, each.name, each.value);
    else if (equal_ignoring_case(each.name, "Connection"))
      closes = closes || lists(each.value, "close");
  }
  if (!dated) append_date_field(to);
  return closes;
}

// Common servers close any connection after this long, so clients are ready for it.
constexpr std::chrono::seconds crowded_idle_time(5);

void check_response(const response& answer) {
  if (answer.status < 200 || answer.status > 599)
    throw std::logic_error("weft::http: a response cannot have the status " +
                           std::to_string(answer.status));
  if (body_access::was_read(answer.body))
    throw std::logic_error("weft::http: the body of a response has been read already");
}

}  // namespace

server_connection::server_connection(transport peer, const service& with,
                                     const tls_session* session)
    : with_(with),
      limits_{with.options.stall_timeout},
      wire_(std::move(peer), with.options.max_header_bytes, with.options.stall_timeout,
            "read the request"),
      client_(wire_, request_.abandoned_, with.options.stall_timeout) {
  request_.peer_ = wire_.stream.peer_address();
  request_.tls_ = session;
  if (with.draining.is_set()) phase_.store(phase::draining, std::memory_order_relaxed);
}

task<> server_connection::run() {
  const auto serve = [this](scope& both) { return serve_while_watched(both); };
  result<> served;
  try {
    while (served && ending_ == ending::none && !client_.cancelled_the_work())
      served = co_await attempt(with_scope(serve));
  } catch (const cancelled&) {
    if (ending_ == ending::broken) wire_.stream.abort();
    throw;
  }
  if (!served && !wire_.failed()) served.value();
  if (served && ending_ != ending::broken)
    (void)co_await attempt(part());
  else
    wire_.stream.abort();
}

task<> server_connection::serve_while_watched(scope& both) {
  both.go(watch(both));
  co_await serve_requests();
  both.cancel();
}

task<> server_connection::watch(scope& both) {
  for (;;) {
    const bool knows = phase_.load(std::memory_order_relaxed) == phase::draining;
    const auto woken = co_await select(only_if(!knows, with_.draining.wait()), client_.due(),
                                       only_if(!knows, with_.crowded.wait()));
    if (woken.index() == 1) {
      client_.start_looking(both);
    } else if (woken.index() == 2) {
      const bool is_stale =
          answered_at_.load(std::memory_order_relaxed) <= now() - crowded_idle_time;
      if (is_stale && change_phase(phase::idle, phase::draining)) both.cancel();
    } else if (phase_.exchange(phase::draining, std::memory_order_relaxed) == phase::idle) {
      both.cancel();
    }
  }
}

bool server_connection::change_phase(phase from, phase to) noexcept {
  return phase_.compare_exchange_strong(from, to, std::memory_order_relaxed);
}

task<> server_connection::serve_requests() {
  for (duration idle = with_.options.header_timeout; ending_ == ending::none;
       idle = with_.options.idle_timeout) {
    // Behind a proxy the next request is another user's.
    first_values_.restore();
    wire_.begin(message_kind::request);
    if (wire_.unparsed().empty() || wire_.unparsed() == "\r\n") {
      if (!wire_.output.empty()) co_await wire_.flush(limits_);
      wire_.shrink();
      wire_.message.shrink();
      request_.shrink();
      const bool draining = !change_phase(phase::busy, phase::idle);
      if (draining) idle = std::min(idle.length(), with_.idle_grace());
      const result<std::size_t> count =
          co_await attempt(timeout(idle.length(), wire_.stream.read(wire_.input_space())));
      if (!count || count.value() == 0) {
        ending_ = ending::quiet;
        co_return;
      }
      wire_.received(count.value());
      if (!draining && !change_phase(phase::idle, phase::busy)) co_return;
      if (wire_.unparsed() == "\r\n") continue;
    }

    // The common case, a whole head in the buffer, takes no further frame.
    response answer;
    failure why;
    try {
      if (!wire_.parse_head()) co_await receive_head();
      prepare_request();
      answer = co_await start_handler();
    } catch (...) {
      why = failure::current();
    }
    if (client_.end()) [[unlikely]]
      co_await stop_looking(why);
    if (!why) why = fault_in(answer);
    if (why.is_cancellation()) [[unlikely]] {
      // This throws unless the cancellation was another's, such as a G that the handler joined.
      co_await yield();
      why = failure::system(std::make_error_code(std::errc::operation_canceled),
                            "weft::http: what the handler waited for was cancelled");
    }
    if (why) [[unlikely]]
      answer = answer_for(why);

    if (begin_response(answer)) co_await send_body(answer);
    if (ending_ == ending::none && !wire_.message.done()) co_await discard_body();
    answered_at_.store(now(), std::memory_order_relaxed);
    if (wire_.output.size() >= batch_bytes && ending_ == ending::none)
      co_await wire_.flush(limits_);
  }
}

task<> server_connection::receive_head() {
  const time_point until = with_.options.header_timeout.after(now());
  co_await wire_.flush(limits_);
  do {
    const bool more = co_await wire_.receive(until);
    if (!more) wire_.fail(errc::truncated);
  } while (!wire_.parse_head());
}

void server_connection::prepare_request() {
  message_head& head = wire_.message.head;
  std::swap(request_.headers, head.fields);
  if (!request_.set_target(head.method, head.target)) wire_.fail(errc::malformed, "bad target");
  const bool has_body = !wire_.message.done();
  owes_continue_ = has_body && head.http11 && head.expects_continue;
  request_.body = has_body ? body(request_body(), head.length) : body();
  body_access::set_limit(request_.body, with_.options.max_body_bytes);
  body_access::mark_as_request(request_.body);
  if (head.expects_other && head.http11) throw error(417, "Expectation Failed");
}

async_generator<std::string> server_connection::request_body() {
  if (std::exchange(owes_continue_, false)) {
    wire_.output += continue_line;
    co_await wire_.flush(limits_);
  }
  for (;;) {
    std::string content = co_await client_.read_content(limits_);
    if (content.empty()) co_return;
    co_yield std::move(content);
  }
}

task<> server_connection::discard_body() {
  co_await wire_.flush(limits_);
  const wait_limits for_all{limits_.stall, limits_.next()};
  for (std::uint64_t discarded = 0; !wire_.message.done();) {
    const result<std::string> content = co_await attempt(wire_.read_content(for_all));
    if (content) discarded += content.value().size();
    if (!content || discarded > worth_discarding) {
      ending_ = ending::lingering;
      co_return;
    }
  }
}

task<response> server_connection::start_handler() {
  const bool is_safe = request_.method_ == "GET" || request_.method_ == "HEAD";
  client_.begin(is_safe ? client_watch::work::safe_handler : client_watch::work::unsafe_handler);
  return wire_.output.empty() ? with_.respond(request_) : answer_without_delaying_others();
}

task<> server_connection::stop_looking(const failure& of_handler) {
  try {
    co_await client_.stop_looking();
  } catch (const cancelled&) {
    // There will be no response, but an error is still to be reported.
    if (of_handler.is_error()) (void)answer_for(of_handler);
    throw;
  }
}

task<response> server_connection::answer_without_delaying_others() {
  // To read its body, the handler may need the output itself.
  if (!wire_.message.done()) {
    co_await wire_.flush(limits_);
    co_return co_await with_.respond(request_);
  }
  // when_all starts the second only when the first has ended or has to wait. What the handler
  // throws must not cancel a write.
  std::atomic<bool> answered = false;
  weft::detail::saved_bindings handlers_values;
  const auto call = [&]() -> task<response> { co_return co_await with_.respond(request_); };
  const auto answer = [&]() -> task<result<response>> {
    result<response> made = co_await attempt(call());
    handlers_values = weft::detail::saved_bindings();
    answered.store(true, std::memory_order_relaxed);
    co_return made;
  };
  const auto flush_if_it_waits = [&]() -> task<> {
    if (!answered.load(std::memory_order_relaxed)) co_await wire_.flush(limits_);
  };
  auto both = co_await when_all(answer(), flush_if_it_waits());
  // A streamed body runs in this G, and is part of the same request.
  handlers_values.restore();
  co_return std::move(std::get<0>(both)).value();
}

failure server_connection::fault_in(const response& answer) noexcept try {
  check_response(answer);
  // Nothing will read the body now, and a fault in what has come of it is worth a 400.
  if (!body_access::is_streamed(answer.body) && !wire_.message.done() && !wire_.failed())
    (void)wire_.parse_content();
  return {};
} catch (...) {
  return failure::current();
}

response server_connection::answer_for(const failure& why) {
  std::optional<response> meant = answer_meant_by(why);
  if (!meant) {
    report("the handler", why);
    return bare_error(500);
  }
  // The response stands only for the first error.
  for (const std::exception_ptr& later : why.later_errors()) report("the handler", failure(later));
  return std::move(*meant);
}

std::optional<response> server_connection::answer_meant_by(const failure& why) const {
  try {
    why.raise();
  } catch (const error& meant) {
    return text(std::string(meant.what()) + '\n', meant.status());
  } catch (const request_too_large&) {
    return bare_error(413);
  } catch (...) {
  }
  if (!wire_.failed()) return std::nullopt;
  const bool in_first_line = !wire_.message.first_line_done() &&
                             wire_.unparsed().find('\n') >= with_.options.max_header_bytes;
  const int status = status_for_fault(why.code());
  return bare_error(status == 431 && in_first_line ? 414 : status);
}

void server_connection::report(const char* what, const failure& why) const {
  // The query is left out, as it may hold secrets.
  report_error(std::string(what) + " for " + request_.method_ + ' ' +
                   quote(request_.encoded_path_) + " failed",
               why);
}

bool server_connection::can_go_on(bool streamed) const {
  const message_head& head = wire_.message.head;
  if (wire_.failed() || !head.keep_alive ||
      phase_.load(std::memory_order_relaxed) == phase::draining)
    return false;
  // A streamed response may yet read the rest of the request.
  if (wire_.message.done() || streamed) return !owes_continue_;
  return !owes_continue_ && head.length.value_or(UINT64_MAX) <= worth_discarding;
}

bool server_connection::begin_response(response& answer) {
  const message_head& head = wire_.message.head;
  // If the head was not understood, `head` may still tell of the request before.
  const bool understood = wire_.message.head_done();
  const bool has_no_body = answer.status == 204 || answer.status == 304;
  const bool sends_body = !has_no_body && !(understood && head.method == "HEAD");
  if (answer.status == 205) answer.body = {};
  const std::string* const whole = body_access::whole(answer.body);
  const bool streamed = sends_body && whole == nullptr;
  std::optional<std::uint64_t> length = answer.body.size();
  chunked_ = !length && head.http11;
  // An answer to HEAD may have left its body out, as a proxy's does. Then only the handler knows
  // what GET would give, and no other length may be stated (RFC 9110, section 8.6).
  if (!sends_body && length == 0)
    length = to_number(answer.headers.get("Content-Length").value_or(""));

  std::string& output = wire_.output;
  if (wire_.message.done()) owes_continue_ = false;
  if (streamed && answer.ok() && std::exchange(owes_continue_, false)) output += continue_line;
  const bool asks_to_close = append_head(output, answer);
  if (length && !has_no_body) {
    output += "Content-Length: ";
    append_number(output, *length);
    output += "\r\n";
  } else if (chunked_ && !has_no_body) {
    output += "Transfer-Encoding: chunked\r\n";
  }

  const bool ends_by_closing = streamed && !length && !chunked_;
  if (asks_to_close || ends_by_closing || !can_go_on(streamed)) {
    const bool client_is_done =
        !wire_.failed() && wire_.message.done() && !head.keep_alive && wire_.unparsed().empty();
    ending_ = client_is_done ? ending::quiet : ending::lingering;
    output += "Connection: close\r\n";
  } else if (!head.http11) {
    output += "Connection: keep-alive\r\n";
  }
  output += "\r\n";
  owes_continue_ = false;

  if (!sends_body) return false;
  if (streamed || whole->size() > batch_bytes) return true;
  output += *whole;
  return false;
}

task<> server_connection::send_body(response& answer) {
  if (body_access::is_streamed(answer.body)) {
    const std::optional<std::uint64_t> size = answer.body.size();
    answer.body = body(client_.pieces_of(answer.body.chunks()), size);
    client_.begin(client_watch::work::streamed_body);
  }
  result<> sent;
  try {
    sent = co_await attempt(wire_.send_body(answer.body, chunked_, limits_));
  } catch (const cancelled&) {
    // To an HTTP/1.0 client, closing would mean that the body is whole.
    ending_ = ending::broken;
    throw;
  }
  if (!sent) ending_ = ending::broken;
  if (!sent && !wire_.failed()) report("the response", sent.failure());
  if (sent && wire_.failed()) ending_ = ending::lingering;
  if (client_.end()) co_await client_.stop_looking();
}

task<> server_connection::part() {
  co_await wire_.flush(limits_);
  if (ending_ == ending::lingering) {
    const time_point until = now() + linger_time;
    co_await timeout(until, wire_.stream.shutdown());
    std::string ignored(16384, '\0');
    while (now() < until) {
      const std::size_t count = co_await timeout(until, wire_.stream.read(ignored));
      if (count == 0) break;
    }
  }
  co_await wire_.stream.close();
}

}  // namespace weft::http::detail
