#include <weft/io/http/internal/h1/responder.h>

#include <utility>

#include <weft/core/task/attempt.h>
#include <weft/io/http/internal/body_access.h>
#include <weft/io/http/internal/date.h>
#include <weft/io/http/internal/error_response.h>
#include <weft/io/http/internal/h1/send_body.h>
#include <weft/io/http/internal/header_access.h>
#include <weft/io/http/internal/http2.h>
#include <weft/io/http/internal/request_access.h>
#include <weft/io/http/internal/server/parting.h>
#include <weft/io/http/internal/server/upgraded_connection.h>
#include <weft/io/http/internal/text.h>
#include <weft/sched/cancel/internal/outcome_of.h>
#include <weft/sched/executor/when_all.h>

namespace weft::http::detail {
namespace {

// The most of an unread body that is worth reading in order to keep the connection.
constexpr std::uint64_t worth_discarding = 64 * 1024;

constexpr std::string_view continue_line = "HTTP/1.1 100 Continue\r\n\r\n";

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
  if (!dated) append_field(to, "Date", present_date_text());
  return closes;
}

}  // namespace

responder::responder(connection_state& on)
    : on_(on),
      with_(on.with),
      limits_{with_.options.stall_timeout},
      wire_(on.stream, std::move(on.input), with_.options.max_header_bytes, "read the request"),
      request_(request_access::make()),
      client_(with_, on.timer, wire_, request_access::abandoned(request_)),
      log_(with_) {
  request_access::set_connection(request_, on.stream.peer_address(), on.session, with_.draining);
}

task<> responder::answer_all(connection_state& on) {
  responder self(on);
  wire& over = self.wire_;
  failure stopped;
  try {
    if (self.may_be_http2()) [[unlikely]]
      co_await self.look_for_http2();
    while (on.end == ending::none && self.has_request()) {
      self.log_.begin();
      over.begin(message_kind::request);
      over.content_sent = 0;

      // The common case, a whole head in the buffer, takes no further frame.
      response answer;
      failure why;
      try {
        if (!over.parse_head()) co_await self.receive_head();
        self.prepare_request();
        answer = co_await self.start_handler();
      } catch (...) {
        why = failure::current();
        if (!over.message.head_done()) request_access::clear(self.request_);
      }
      if (std::exchange(self.is_working_, false) && self.client_.end()) [[unlikely]]
        co_await self.stop_looking(why);
      if (self.continuing_) [[unlikely]]
        co_await self.settle_continue();
      if (!why) why = self.fault_in(answer);
      if (why.is_cancellation()) [[unlikely]]
        why = co_await explain_cancellation();
      if (why) [[unlikely]]
        answer = self.answer_for(why);
      if (over.failed() && on.stream.is_broken()) [[unlikely]]
        over.fail(errc::truncated);

      // The head of an empty stream is held until its generator ends, but earlier responses are
      // not.
      if (body_access::is_streamed(answer.body) && answer.body.size() == 0 && !over.output.empty())
        co_await over.flush(self.limits_);
      if (self.begin_response(answer)) co_await self.send_body(answer);
      const bool is_cut_short = on.end == ending::broken;
      const bool closes = on.end != ending::none && on.end != ending::switched;
      const bool is_last = on.end != ending::none || self.loan_ || !self.has_request();
      if (!is_cut_short && over.output.size() >= (is_last ? 1 : wire::batch_bytes))
        co_await over.send({}, {}, self.limits_, closes);
      self.log_.end(self.request_, over.content_sent, !is_cut_short);
      if (self.loan_ && !is_cut_short) co_await self.call_in_body(answer);
      if (is_last) on.answered_at = now();
      if (on.end == ending::switched) [[unlikely]]
        co_return self.hand_over(answer);
      // Behind a proxy the next request is another user's, so it must not see these task_locals.
      on.first_values.restore();
    }
  } catch (...) {
    stopped = failure::current();
    self.log_.end(self.request_, over.content_sent, false);
    on.first_values.restore();
  }
  if (self.loan_) [[unlikely]]
    co_await self.loan_->call_in(false);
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

// By prior knowledge (RFC 9113, section 3.3).
bool responder::may_be_http2() const noexcept {
  return on_.answered_at == time_point::max() && on_.session == nullptr &&
         http2_preface.starts_with(wire_.input.unparsed().substr(0, http2_preface.size())) &&
         with_.speaks_http2();
}

task<> responder::look_for_http2() {
  const time_point until = with_.options.header_timeout.after(now());
  while (may_be_http2() && wire_.input.unparsed().size() < http2_preface.size())
    if (!co_await wire_.receive(until)) co_return;
  if (!may_be_http2()) co_return;
  on_.successor = serve_http2(std::move(on_.stream), std::move(wire_.input), with_, nullptr);
  on_.end = ending::switched;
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
  if (!request_access::set_line(request_, head.method, std::move(head.target),
                                head.http11 ? version::v1_1 : version::v1_0))
    wire_.fail(errc::malformed, "bad target");
  has_body_ = !wire_.message.done();
  owes_continue_ = has_body_ && head.http11 && head.expects_continue;
  if (!has_body_) {
    request_.body = {};
  } else if (!owes_continue_ && head.length && *head.length <= wire_.input.unparsed().size()) {
    request_.body = wire_.parse_content().content;
  } else {
    client_.share_input();
    has_answer_ = false;
    if (owes_continue_) continuing_.emplace();
    loan_ = std::make_shared<body_loan>(static_cast<body_source&>(*this), limits_.stall);
    request_.body = body_loan::lend(loan_, head.length);
  }
  adopt_body(request_, with_);
  if (head.expects_other && head.http11) throw error(417, "Expectation Failed");
}

task<body_piece> responder::read_piece(wait_limits wait, std::size_t at_once) {
  if (continuing_) {
    const auto turn = co_await continuing_->lock();
    if (!has_answer_ && std::exchange(owes_continue_, false)) {
      wire_.output += continue_line;
      co_await wire_.flush(limits_);
    }
  }
  co_return co_await client_.read_content(wait, at_once);
}

// From now on the output is this G's alone.
task<> responder::settle_continue() {
  const auto turn = co_await continuing_->lock();
  has_answer_ = true;
}

bool responder::body_is_elsewhere() const noexcept {
  return loan_ && !loan_->is_back() && !body_access::is_streamed(request_.body);
}

bool responder::has_read_request() const noexcept {
  return !body_is_elsewhere() && wire_.message.done();
}

task<> responder::call_in_body(response& answer) {
  answer.body = {};
  request_.body = {};
  co_await loan_->call_in(true);
  loan_ = nullptr;
  continuing_.reset();
  if (on_.end == ending::none && !wire_.message.done()) co_await discard_body();
}

// The client was not told of a close, so that would fail its next request.
task<> responder::discard_body() {
  const wait_limits for_all{limits_.stall, limits_.next()};
  const time_point patient_until = now() + lingering_time;
  for (std::uint64_t discarded = 0; !wire_.failed() && !wire_.message.done();) {
    const result<body_piece> piece = co_await attempt(wire_.read_content(for_all, 0));
    if (piece) discarded += piece->content.size();
    if (discarded > worth_discarding && now() >= patient_until) break;
  }
  if (wire_.failed() || !wire_.message.done()) on_.end = ending::lingering;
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
  client_.begin(is_safe(request_) ? client_watch::work::safe_handler
                                  : client_watch::work::unsafe_handler);
  is_working_ = true;
  return wire_.output.empty() ? call_handler(with_, request_) : answer_without_delaying_others();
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
    co_return co_await call_handler(with_, request_);
  }
  // when_all starts the second only when the first has ended or has to wait. What the handler
  // throws must not cancel a write.
  std::atomic<bool> answered = false;
  weft::detail::saved_bindings handlers_values;
  const auto call = [&]() -> task<response> { co_return co_await call_handler(with_, request_); };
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
  check_response(answer, request_);
  // Nothing will read the body now, and a fault in what has come of it is worth a 400.
  if (loan_ && !body_access::is_streamed(answer.body) && !body_is_elsewhere() && !wire_.failed())
    (void)wire_.parse_content();
  return {};
} catch (...) {
  return failure::current();
}

response responder::answer_for(const failure& why) {
  if (!wire_.failed()) return detail::answer_for(why, request_);
  report_later_errors(request_, why);
  // A time limit that the client missed is no gateway's.
  std::optional<response> meant = response_meant_by(why);
  if (meant && why.code() != std::errc::timed_out) return std::move(*meant);
  const int status = status_for_fault(why.code());
  const bool in_first_line = !wire_.message.first_line_done() &&
                             wire_.input.unparsed().find('\n') >= with_.options.max_header_bytes;
  return bare_error(status == 431 && in_first_line ? 414 : status);
}

bool responder::can_go_on(bool streamed) const {
  const message_head& head = wire_.message.head;
  if (wire_.failed() || !head.keep_alive || on_.timer.is_draining()) return false;
  // A streamed response may yet read the rest of the request.
  if (streamed || has_read_request()) return !owes_continue_;
  return !owes_continue_ && head.length.value_or(UINT64_MAX) <= worth_discarding;
}

// A client that asks to close may send no further request (RFC 9112, section 9.6). But a body may
// come late or be followed by a line break, and TLS has its close_notify. And a server that is
// stopping waits for the acknowledgement, as its host may be about to go.
ending responder::choose_ending() const noexcept {
  if (wire_.failed() || !has_read_request() || wire_.message.head.keep_alive ||
      !wire_.input.unparsed().empty())
    return ending::lingering;
  const bool is_agreed =
      is_safe(request_) && !has_body_ && on_.stream.is_socket() && !on_.timer.is_draining();
  return is_agreed ? ending::agreed : ending::quiet;
}

bool responder::begin_response(response& answer) {
  const message_head& head = wire_.message.head;
  // If the head was not understood, `head` may still tell of the request before.
  const response_framing framing =
      frame_response(answer, wire_.message.head_done() && head.method == "HEAD");
  // Only chunks can have trailers after them.
  chunked_ = head.http11 && framing.describes_body &&
             (!framing.length || body_access::has_trailers(answer.body));
  const std::string* const whole = chunked_ ? nullptr : body_access::whole(answer.body);
  const bool streamed = framing.sends_body && whole == nullptr;
  log_.status = answer.status;

  std::string& output = wire_.output;
  if (output.empty()) {
    constexpr std::size_t of_servers_fields = 192;
    output.reserve(of_servers_fields + header_access::size(answer.headers) +
                   (whole != nullptr && whole->size() <= wire::batch_bytes ? whole->size() : 0));
  }
  if (owes_continue_ && has_read_request()) owes_continue_ = false;
  if (streamed && answer.ok() && std::exchange(owes_continue_, false)) output += continue_line;
  const bool asks_to_close = append_head(output, answer);
  if (chunked_) {
    output += "Transfer-Encoding: chunked\r\n";
  } else if (framing.describes_body && framing.length) {
    output += "Content-Length: ";
    append_number(output, *framing.length);
    output += "\r\n";
  }

  const bool ends_by_closing = streamed && !framing.length && !chunked_;
  if (answer.status == 101) [[unlikely]] {
    on_.end = ending::switched;
    output += "Connection: Upgrade\r\n";
  } else if (asks_to_close || ends_by_closing || !can_go_on(streamed)) {
    on_.end = choose_ending();
    output += "Connection: close\r\n";
  } else if (!head.http11) {
    output += "Connection: keep-alive\r\n";
  }
  output += "\r\n";
  owes_continue_ = false;

  if (!framing.sends_body) return false;
  if (streamed || whole->size() > wire::batch_bytes) return true;
  output += *whole;
  wire_.content_sent = whole->size();
  return false;
}

task<> responder::send_body(response& answer) {
  const bool is_watched = body_access::is_streamed(answer.body);
  if (is_watched) {
    const std::optional<std::uint64_t> size = answer.body.size();
    body_access::replace(answer.body, client_.pieces_of(answer.body.chunks()), size);
  }
  task<> sending = detail::send_body(wire_, answer.body, chunked_, limits_);
  if (is_watched) client_.begin(client_watch::work::streamed_body);
  const result<> sent = co_await weft::detail::outcome_of<task<>>{sending, {}};
  // To an HTTP/1.0 client, closing would mean that the body is whole.
  if (!sent) on_.end = ending::broken;
  if (sent && wire_.failed()) on_.end = ending::lingering;
  const bool is_ours = sent.failure().is_error() && !wire_.failed();
  if (is_watched && client_.end()) co_await client_.stop_looking();
  if (is_ours) report("the response", request_, sent.failure());
  if (sent.failure().is_cancellation() || client_.cancelled_the_work()) throw cancelled();
}

void responder::hand_over(response& answer) {
  on_.successor = body_access::extras(answer.body)
                      ->successor({std::move(on_.stream), std::move(wire_.input), with_});
}

}  // namespace weft::http::detail
