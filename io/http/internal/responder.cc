#include <weft/io/http/internal/responder.h>

#include <stdexcept>
#include <utility>

#include <weft/core/task/attempt.h>
#include <weft/io/http/internal/body_access.h>
#include <weft/io/http/internal/date.h>
#include <weft/io/http/internal/header_access.h>
#include <weft/io/http/internal/send_body.h>
#include <weft/io/http/internal/text.h>
#include <weft/sched/cancel/internal/outcome_of.h>
#include <weft/sched/executor/report.h>
#include <weft/sched/executor/when_all.h>
#include <weft/sched/executor/yield.h>

namespace weft::http::detail {
namespace {

// The most of an unread body that is worth reading in order to keep the connection.
constexpr std::uint64_t worth_discarding = 64 * 1024;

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

task<response> overloaded() {
  response refusal = bare_error(503);
  refusal.headers.add("Retry-After", "1");
  co_return refusal;
}

void check_response(const response& answer) {
  if (answer.status < 200 || answer.status > 599)
    throw std::logic_error("weft::http: a response cannot have the status " +
                           std::to_string(answer.status));
  if (body_access::was_read(answer.body))
    throw std::logic_error("weft::http: the body of a response has been read already");
}

}  // namespace

responder::responder(connection_state& on)
    : on_(on),
      with_(on.with),
      limits_{with_.options.stall_timeout},
      wire_(on.stream, std::move(on.input), with_.options.max_header_bytes, "read the request"),
      client_(with_, on.timer, wire_, request_.abandoned_) {
  request_.peer_ = on.stream.peer_address();
  request_.tls_ = on.session;
}

task<> responder::answer_all(connection_state& on) {
  responder self(on);
  wire& over = self.wire_;
  failure stopped;
  try {
    // Behind a proxy the next request is another user's, so it must not see this one's task_locals.
    for (; on.end == ending::none && self.has_request(); on.first_values.restore()) {
      over.begin(message_kind::request);

      // The common case, a whole head in the buffer, takes no further frame.
      response answer;
      failure why;
      try {
        if (!over.parse_head()) co_await self.receive_head();
        self.prepare_request();
        answer = co_await self.start_handler();
      } catch (...) {
        why = failure::current();
      }
      if (std::exchange(self.is_working_, false) && self.client_.end()) [[unlikely]]
        co_await self.stop_looking(why);
      if (!why) why = self.fault_in(answer);
      if (why.is_cancellation()) [[unlikely]] {
        // This throws unless the cancellation was another's, such as a G that the handler joined.
        co_await yield();
        why = failure::system(std::make_error_code(std::errc::operation_canceled),
                              "weft::http: what the handler waited for was cancelled");
      }
      if (why) [[unlikely]]
        answer = self.answer_for(why);

      // The head of an empty stream is held until its generator ends, but earlier responses are
      // not.
      if (body_access::is_streamed(answer.body) && answer.body.size() == 0 && !over.output.empty())
        co_await over.flush(self.limits_);
      if (self.begin_response(answer)) co_await self.send_body(answer);
      if (on.end == ending::none && !over.message.done()) co_await self.discard_body();
      const bool is_last = on.end != ending::none || !self.has_request();
      if (on.end != ending::broken && over.output.size() >= (is_last ? 1 : wire::batch_bytes))
        co_await over.send({}, {}, self.limits_, on.end != ending::none);
      if (is_last) on.answered_at = now();
    }
  } catch (...) {
    stopped = failure::current();
    on.first_values.restore();
  }
  if (stopped || on.end == ending::broken) [[unlikely]]
    self.break_off(stopped);
}

void responder::break_off(const failure& why) {
  const bool is_cut_short = on_.end == ending::broken;
  const bool client_left = why.is_cancellation() && client_.cancelled_the_work();
  const bool wire_failed = why.is_error() && wire_.failed();
  on_.end = client_left && !is_cut_short ? ending::quiet : ending::broken;
  if (is_cut_short || wire_failed) on_.stream.abort();
  if (why && !client_left && !wire_failed) why.raise();
}

// Some clients end a body with a line break that they do not count.
bool responder::has_request() const noexcept {
  const std::string_view input = wire_.input.unparsed();
  return !input.empty() && input != "\r\n";
}

task<> responder::receive_head() {
  const time_point until = with_.options.header_timeout.after(now());
  co_await wire_.flush(limits_);
  do {
    const bool more = co_await wire_.receive(until);
    if (!more) wire_.fail(errc::truncated);
  } while (!wire_.parse_head());
}

void responder::prepare_request() {
  message_head& head = wire_.message.head;
  std::swap(request_.headers, head.fields);
  if (!request_.set_target(head.method, std::move(head.target)))
    wire_.fail(errc::malformed, "bad target");
  has_body_ = !wire_.message.done();
  owes_continue_ = has_body_ && head.http11 && head.expects_continue;
  if (!has_body_) {
    request_.body = {};
  } else if (!owes_continue_ && head.length && *head.length <= wire_.input.unparsed().size()) {
    std::string content;
    wire_.parse_content(content);
    request_.body = std::move(content);
  } else {
    client_.share_input();
    request_.body = body(request_body(), head.length);
    body_access::set_source(request_.body, wire_.read_at_once);
  }
  body_access::set_limit(request_.body, with_.options.max_body_bytes);
  body_access::mark_as_request(request_.body);
  if (head.expects_other && head.http11) throw error(417, "Expectation Failed");
}

async_generator<std::string> responder::request_body() {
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

task<> responder::discard_body() {
  co_await wire_.flush(limits_);
  wire_.read_at_once = 0;
  const wait_limits for_all{limits_.stall, limits_.next()};
  for (std::uint64_t discarded = 0; !wire_.message.done();) {
    const result<std::string> content = co_await attempt(wire_.read_content(for_all));
    if (content) discarded += content.value().size();
    if (!content || discarded > worth_discarding) {
      on_.end = ending::lingering;
      co_return;
    }
  }
}

// Requests that came together share the verdict, or a slow handler would look like a queue.
bool responder::has_waited_too_long() noexcept {
  const std::optional<duration>& most = with_.options.max_queue_time;
  if (most && wire_.input.has_grown()) is_late_ = on_.stream.time_since_input() > most->length();
  return is_late_;
}

task<response> responder::start_handler() {
  if (has_waited_too_long()) [[unlikely]]
    return overloaded();
  client_.begin(is_safe() ? client_watch::work::safe_handler : client_watch::work::unsafe_handler);
  is_working_ = true;
  return wire_.output.empty() ? call_handler() : answer_without_delaying_others();
}

task<response> responder::call_handler() {
  return with_.options.max_requests ? call_within_limit() : with_.respond(request_);
}

task<response> responder::call_within_limit() {
  std::size_t seen = with_.requests.load(std::memory_order_relaxed);
  do {
    if (seen >= with_.options.max_requests) co_return co_await overloaded();
  } while (!with_.requests.compare_exchange_weak(seen, seen + 1, std::memory_order_relaxed));
  const struct counted {
    ~counted() { in.fetch_sub(1, std::memory_order_relaxed); }
    std::atomic<std::size_t>& in;
  } until_return{with_.requests};
  co_return co_await with_.respond(request_);
}

task<> responder::stop_looking(const failure& of_handler) {
  co_await client_.stop_looking();
  // The handler may have ended by itself just as it was cancelled.
  if (!client_.cancelled_the_work()) co_return;
  // There will be no response, but an error is still to be reported.
  if (of_handler.is_error()) (void)answer_for(of_handler);
  throw cancelled();
}

task<response> responder::answer_without_delaying_others() {
  // To read its body, the handler may need the output itself.
  if (!wire_.message.done()) {
    co_await wire_.flush(limits_);
    co_return co_await call_handler();
  }
  // when_all starts the second only when the first has ended or has to wait. What the handler
  // throws must not cancel a write.
  std::atomic<bool> answered = false;
  weft::detail::saved_bindings handlers_values;
  const auto call = [&]() -> task<response> { co_return co_await call_handler(); };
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

failure responder::fault_in(const response& answer) noexcept try {
  check_response(answer);
  // Nothing will read the body now, and a fault in what has come of it is worth a 400.
  if (!body_access::is_streamed(answer.body) && !wire_.message.done() && !wire_.failed()) {
    std::string ignored;
    wire_.parse_content(ignored);
  }
  return {};
} catch (...) {
  return failure::current();
}

response responder::answer_for(const failure& why) {
  std::optional<response> meant = answer_meant_by(why);
  if (!meant) {
    report("the handler", why);
    return bare_error(500);
  }
  // The response stands only for the first error.
  for (const std::exception_ptr& later : why.later_errors()) report("the handler", failure(later));
  return std::move(*meant);
}

std::optional<response> responder::answer_meant_by(const failure& why) const {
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
                             wire_.input.unparsed().find('\n') >= with_.options.max_header_bytes;
  const int status = status_for_fault(why.code());
  return bare_error(status == 431 && in_first_line ? 414 : status);
}

void responder::report(const char* what, const failure& why) const {
  // The query is left out, as it may hold secrets.
  report_error(std::string(what) + " for " + request_.method_ + ' ' +
                   quote(request_.encoded_path_) + " failed",
               why);
}

bool responder::can_go_on(bool streamed) const {
  const message_head& head = wire_.message.head;
  if (wire_.failed() || !head.keep_alive || on_.timer.is_draining()) return false;
  // A streamed response may yet read the rest of the request.
  if (wire_.message.done() || streamed) return !owes_continue_;
  return !owes_continue_ && head.length.value_or(UINT64_MAX) <= worth_discarding;
}

// A client that asks to close may send no further request (RFC 9112, section 9.6). But a body may
// come late or be followed by a line break, and TLS has its close_notify. And a server that is
// stopping waits for the acknowledgement, as its host may be about to go.
ending responder::choose_ending() const noexcept {
  if (wire_.failed() || !wire_.message.done() || wire_.message.head.keep_alive ||
      !wire_.input.unparsed().empty())
    return ending::lingering;
  const bool is_agreed =
      is_safe() && !has_body_ && on_.stream.is_socket() && !on_.timer.is_draining();
  return is_agreed ? ending::agreed : ending::quiet;
}

bool responder::begin_response(response& answer) {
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
  if (output.empty()) {
    constexpr std::size_t of_servers_fields = 192;
    output.reserve(of_servers_fields + header_access::size(answer.headers) +
                   (whole != nullptr && whole->size() <= wire::batch_bytes ? whole->size() : 0));
  }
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
    on_.end = choose_ending();
    output += "Connection: close\r\n";
  } else if (!head.http11) {
    output += "Connection: keep-alive\r\n";
  }
  output += "\r\n";
  owes_continue_ = false;

  if (!sends_body) return false;
  if (streamed || whole->size() > wire::batch_bytes) return true;
  output += *whole;
  return false;
}

task<> responder::send_body(response& answer) {
  const bool is_watched = body_access::is_streamed(answer.body);
  if (is_watched) {
    const std::optional<std::uint64_t> size = answer.body.size();
    answer.body = body(client_.pieces_of(answer.body.chunks()), size);
  }
  task<> sending = detail::send_body(wire_, answer.body, chunked_, limits_);
  if (is_watched) client_.begin(client_watch::work::streamed_body);
  const result<> sent = co_await weft::detail::outcome_of<task<>>{sending, {}};
  // To an HTTP/1.0 client, closing would mean that the body is whole.
  if (!sent) on_.end = ending::broken;
  if (sent && wire_.failed()) on_.end = ending::lingering;
  const bool is_ours = sent.failure().is_error() && !wire_.failed();
  if (is_watched && client_.end()) co_await client_.stop_looking();
  if (is_ours) report("the response", sent.failure());
  if (sent.failure().is_cancellation() || client_.cancelled_the_work()) throw cancelled();
}

}  // namespace weft::http::detail
