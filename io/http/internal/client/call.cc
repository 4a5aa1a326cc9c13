#include <weft/io/http/internal/client/call.h>

#include <chrono>
#include <optional>

#include <weft/core/task/attempt.h>
#include <weft/io/driver/internal/io_system.h>
#include <weft/io/http/errors.h>
#include <weft/sched/cancel/internal/outcome_of.h>
#include <weft/sched/cancel/shield.h>
#include <weft/sched/cancel/timeout.h>
#include <weft/sched/executor/go.h>
#include <weft/sched/executor/report.h>
#include <weft/sched/executor/when_all.h>

namespace weft::http::detail {
namespace {

using weft::detail::outcome_of;

failure while_sending(std::error_code code) {
  return failure::system(code, "the request was still being sent");
}

}  // namespace

call::~call() {
  const bool was_unwanted = is_stopped_ && unsent_.code() == std::errc::operation_canceled;
  if (is_own_fault_ && !was_unwanted)
    report_error("the body of a request failed after its response", unsent_);
}

void call::finish_half() {
  if (halves_left_.fetch_sub(1, std::memory_order_acq_rel) == 1) over_->finish();
}

task<> call::upload(std::shared_ptr<call> self, std::shared_ptr<body> content) {
  exchange& over = *self->over_;
  failure why;
  {
    task<> sending = over.send_body(*content, self->wait_);
    why = (co_await outcome_of<task<>>{sending, {}}).failure();
  }
  content = nullptr;
  const bool is_late =
      why.code() == std::errc::timed_out && (over.has_failed() || now() >= self->wait_.end);
  if (why.is_cancellation() && !self->is_stopped_) {
    self->unsent_ = while_sending(std::make_error_code(std::errc::operation_canceled));
    self->is_own_fault_ = true;
  } else if (why.is_error()) {
    self->unsent_ = is_late ? while_sending(why.code()) : why;
    self->is_own_fault_ = !is_late && !over.has_failed();
  }
  // A server may answer early and stop reading, and its answer is worth more.
  const bool breaks_off = self->is_own_fault_ || (is_late && !self->has_head_);
  if (!why) self->finish_half();
  self->uploaded_.set();
  if (breaks_off) over.break_off();
}

task<> call::stop_upload() {
  is_stopped_ = true;
  uploader_.cancel();
  co_await shield(uploaded_.wait());
}

void call::abandon() noexcept {
  is_stopped_ = true;
  if (uploader_) uploader_.cancel();
}

void call::check_upload() {
  if (uploader_ && uploaded_.is_set() && std::exchange(is_own_fault_, false)) unsent_.raise();
}

void call::blame(const failure& of_reading) {
  if (of_reading.is_error()) check_upload();
  // That a server has closed says less than what it left unanswered or refused.
  const bool is_cause = of_reading.is_error() && !is_uploading() && unsent_ &&
                        of_reading.code() != errc::refused &&
                        (!has_head_ || unsent_.code() == std::errc::timed_out);
  (is_cause ? unsent_ : of_reading).raise();
}

// The server's time to answer begins when it has taken the whole request.
task<> call::receive_head() {
  if (uploader_) {
    const auto until_taken = [this]() -> task<> {
      co_await uploaded_.wait();
      if (unsent_) co_return;
      const result<> taken = co_await attempt(timeout(wait_.end, over_->wait_until_taken()));
      if (!taken) while_sending(taken.error()).raise();
    };
    co_await when_any(until_taken(), over_->receive_head(time_point::max()));
  }
  co_await over_->receive_head(wait_limits{header_timeout_, wait_.end}.next());
}

task<response_head> call::begin(const outgoing& request) {
  const bool is_finite = request.stated_length().has_value();
  const result<bool> has_more = co_await attempt(over_->send_head(request, wait_));
  if (!has_more) {
    if (!over_->has_failed() || has_more.error() == std::errc::timed_out)
      has_more.failure().raise();
    unsent_ = has_more.failure();
  } else if (has_more.value()) {
    uploader_ = go(upload(shared_from_this(), request.content));
  } else {
    finish_half();
  }

  failure why;
  try {
    co_await receive_head();
    has_head_ = true;
    response_head head = over_->take_head();
    if (uploader_ && head.status >= 300) co_await stop_upload();
    // No G outlives a plain thread's wait().
    if (is_uploading() && is_finite && weft::detail::io_backend::find_current() == nullptr)
      co_await read_during_upload(head.first);
    if (head.first.is_last) co_await conclude_response();
    check_upload();
    co_return head;
  } catch (...) {
    why = failure::current();
  }
  if (uploader_) co_await stop_upload();
  blame(why);
}

task<> call::read_during_upload(body_piece& gathered) {
  while (is_uploading() && !gathered.is_last) {
    std::optional<body_piece> more = co_await read_until_uploaded();
    if (!more) co_return;
    gathered.content += more->content;
    gathered.is_last = more->is_last;
    gathered.trailers = std::move(more->trailers);
    if (gathered.content.size() > max_body_bytes_) while_sending(errc::body_too_large).raise();
  }
  co_await uploaded_.wait();
}

task<body_piece> call::read_piece(std::size_t at_once) {
  std::optional<body_piece> piece;
  try {
    if (is_uploading()) piece = co_await read_until_uploaded();
    if (!piece) piece = co_await over_->read_piece(wait_, at_once);
  } catch (...) {
    blame(failure::current());
  }
  if (piece->is_last) co_await conclude_response();
  check_upload();
  co_return std::move(*piece);
}

// A server may be silent for as long as it is being sent more.
task<std::optional<body_piece>> call::read_until_uploaded() {
  const wait_limits patiently{std::chrono::nanoseconds::max(), wait_.end};
  auto first = co_await when_any(uploaded_.wait(), over_->read_piece(patiently, 0));
  co_return std::move(std::get<1>(first));
}

task<> call::conclude_response() {
  // Most often the server has had it all, and the uploader has only to notice. The next request can
  // then have this connection.
  constexpr std::chrono::milliseconds moment(50);
  finish_half();
  if (is_uploading()) (void)co_await attempt(timeout(moment, uploaded_.wait()));
}

}  // namespace weft::http::detail
