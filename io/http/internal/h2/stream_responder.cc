// The G of one request on a server's connection of HTTP/2.
#include <array>
#include <charconv>
#include <chrono>
#include <utility>

#include <weft/core/task/attempt.h>
#include <weft/io/http/errors.h>
#include <weft/io/http/internal/body_access.h>
#include <weft/io/http/internal/date.h>
#include <weft/io/http/internal/error_response.h>
#include <weft/io/http/internal/h2/server_session.h>
#include <weft/io/http/internal/request_access.h>
#include <weft/io/http/internal/server/body_loan.h>
#include <weft/io/http/internal/server/parting.h>

namespace weft::http::detail::h2 {
namespace {

class decimal {
 public:
  explicit decimal(std::uint64_t number) noexcept
      : end_(std::to_chars(digits_.begin(), digits_.end(), number).ptr) {}
  [[nodiscard]] std::string_view text() const noexcept { return {digits_.data(), end_}; }

 private:
  std::array<char, 20> digits_;
  const char* end_;
};

// The length of a compressed date depends on its digits, so a run with real ones would not replay.
std::string date_in_simulation() {
  return format_date(std::chrono::floor<std::chrono::seconds>(now().time_since_epoch()).count());
}

}  // namespace

class server_session::stream_responder final : body_source {
 public:
  stream_responder(server_session& on, request_stream& answered) noexcept
      : on_(on), stream_(answered), limits_{on.with_.options.stall_timeout}, log(on.with_) {
    on.starting_.fetch_sub(1, std::memory_order_relaxed);
    request_access::set_connection(asked, on.client_, on.secure_, on.with_.draining);
  }
  stream_responder(const stream_responder&) = delete;
  stream_responder& operator=(const stream_responder&) = delete;

  ~stream_responder() {
    const guard hold(on_.mutex_);
    stream_.abandoned = nullptr;
    on_.release(stream_, NGHTTP2_INTERNAL_ERROR);
    if (--on_.running_ == 0) on_.idle_since_.store(now(), std::memory_order_relaxed);
  }

  task<response> start_handler() {
    const int refusal = prepare_request();
    if (refusal != 0) throw http::error(refusal, std::string(reason_phrase(refusal)));
    const std::optional<duration>& most = on_.with_.options.max_queue_time;
    if (most && now() - stream_.arrived_at > most->length()) return overloaded();
    return call_handler(on_.with_, asked);
  }

  // Gives what is left to wait for.
  std::optional<task<>> send(response& answer) {
    const response_framing framing = frame_response(answer, asked.method() == "HEAD");
    const decimal status(static_cast<std::uint64_t>(answer.status));
    const decimal length(framing.length.value_or(0));
    field_list fields;
    fields.add(":status", status.text());
    fields.add_all(answer.headers);
    const std::string simulated_date = on_.is_simulated_ ? date_in_simulation() : std::string();
    if (!answer.headers.contains("Date"))
      fields.add("date", on_.is_simulated_ ? simulated_date : present_date_text());
    if (framing.describes_body && framing.length) fields.add("content-length", length.text());
    const bool is_whole = !framing.sends_body || (body_access::whole(answer.body) != nullptr &&
                                                  !body_access::has_trailers(answer.body));
    const bool has_content = framing.sends_body && !(is_whole && framing.length == 0);
    if (lists(answer.headers.get("Connection").value_or(""), "close")) on_.drain();

    const guard hold(on_.mutex_);
    if (stream_.broken) throw cancelled();
    log.status = answer.status;
    owes_continue_ = owes_continue_ && answer.ok() && !is_whole;
    send_continue_if_owed();
    const nghttp2_data_provider content = provider_for(stream_);
    checked(nghttp2_submit_response(on_.nghttp2_, stream_.id, fields.data(), fields.size(),
                                    has_content ? &content : nullptr));
    on_.wake_sender();
    stream_.is_cancellable = true;
    stream_.has_all_output = is_whole;
    if (is_whole && has_content) stream_.unsent = body_access::take_whole(answer.body);
    if (is_whole && stream_.backlog() <= small_body && !log.is_wanted()) return std::nullopt;
    // Otherwise nghttp2 would finish each response before it sent any of the next.
    const nghttp2_extpri in_turns{NGHTTP2_EXTPRI_DEFAULT_URGENCY, 1};
    checked(nghttp2_session_change_extpri_stream_priority(on_.nghttp2_, stream_.id, &in_turns, 1));
    return is_whole ? on_.wait_until_sent(stream_, limits_)
                    : on_.send_body(stream_, answer.body, limits_);
  }

  // Reports what is the handler's fault.
  void conclude(const failure& why) {
    if (!why && !log.is_wanted()) return;
    std::unique_lock hold(on_.mutex_);
    const bool is_peers_fault = stream_.broken && stream_.broken.code() != errc::header_too_large;
    const std::uint64_t sent = stream_.sent;
    hold.unlock();
    if (why.is_error() && !is_peers_fault && !is_request_fault(why))
      report("the response", asked, why);
    log.end(asked, sent, !why);
  }

  // A reset would be lawful, but curl 7.88 then drops the response.
  task<> discard_request() {
    const wait_limits briefly{lingering_time, now() + lingering_time};
    for (bool more = true; more;) {
      const result<body_piece> piece = co_await attempt(on_.read_piece(stream_, briefly, 0));
      more = piece && !piece->is_last;
    }
  }

  [[nodiscard]] bool client_has_gone() {
    const guard hold(on_.mutex_);
    return static_cast<bool>(stream_.broken);
  }

 private:
  // The status with which it is refused, or 0.
  int prepare_request() {
    std::unique_lock hold(on_.mutex_);
    // A request that was withdrawn before anybody had looked at it costs no more.
    if (stream_.broken && (stream_.is_cancellable || !stream_.has_all_input)) throw cancelled();
    stream_.abandoned = &request_access::abandoned(asked);
    if (stream_.broken) stream_.abandoned->set();
    const bool is_too_large = stream_.has_large_head;
    const bool is_whole = stream_.has_all_input && stream_.trailers.empty();
    if (is_whole && !stream_.received.empty()) asked.body = std::move(stream_.received);
    hold.unlock();

    // The session no longer touches the head.
    asked.headers = std::move(stream_.fields);
    const bool is_sound =
        request_access::set_line(asked, stream_.method, std::move(stream_.target), version::v2);
    if (is_too_large) return 431;
    if (!is_sound || stream_.has_bad_host) return 400;
    const std::optional<std::string_view> expected = asked.headers.get("Expect");
    if (expected && !equal_ignoring_case(*expected, "100-continue")) return 417;
    if (!is_whole) {
      owes_continue_ = expected.has_value();
      loan = std::make_shared<body_loan>(static_cast<body_source&>(*this), limits_.stall);
      asked.body = body_loan::lend(loan, size_of_body(asked.headers, stream_.length));
    }
    adopt_body(asked, on_.with_);
    return 0;
  }

  task<body_piece> read_piece(wait_limits wait, std::size_t at_once) override {
    const guard hold(on_.mutex_);
    send_continue_if_owed();
    return on_.read_piece(stream_, wait, at_once);
  }

  // Under the lock.
  void send_continue_if_owed() {
    if (!std::exchange(owes_continue_, false) || stream_.broken) return;
    field_list fields;
    fields.add(":status", "100");
    checked(nghttp2_submit_headers(on_.nghttp2_, 0, stream_.id, nullptr, fields.data(),
                                   fields.size(), nullptr));
    on_.wake_sender();
  }

  server_session& on_;
  request_stream& stream_;
  const wait_limits limits_;
  bool owes_continue_ = false;

 public:
  request asked = request_access::make();
  response_log log;
  std::shared_ptr<body_loan> loan;
};

task<> server_session::answer(std::shared_ptr<request_stream> asked) {
  stream_responder self(*this, *asked);
  self.log.begin();
  failure stopped;
  try {
    const interrupt_slot::stretch until_client_goes(asked->work);
    response answer;
    failure why;
    try {
      answer = co_await self.start_handler();
      check_response(answer, self.asked);
    } catch (...) {
      why = failure::current();
    }
    if (why.is_cancellation() && self.client_has_gone()) [[unlikely]]
      throw cancelled();
    if (why.is_cancellation()) [[unlikely]]
      why = co_await explain_cancellation();
    if (why) [[unlikely]]
      answer = answer_for(why, self.asked);
    if (std::optional<task<>> sending = self.send(answer)) co_await *sending;
  } catch (...) {
    stopped = failure::current();
  }
  self.conclude(stopped);
  if (self.loan == nullptr) co_return;
  self.asked.body = {};
  co_await self.loan->call_in(!stopped);
  if (!stopped) co_await self.discard_request();
}

}  // namespace weft::http::detail::h2
