#include <weft/io/http/internal/send_body.h>

#include <atomic>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

#include <weft/core/task/attempt.h>
#include <weft/io/http/internal/body_access.h>
#include <weft/io/http/internal/file_part.h>
#include <weft/io/http/internal/text.h>
#include <weft/sched/cancel/scope.h>
#include <weft/sched/cancel/timeout.h>
#include <weft/sched/executor/report.h>
#include <weft/sched/sync/event.h>
#include <weft/sched/sync/mutex.h>

namespace weft::http::detail {
namespace {

// A larger piece is sent from where it lies.
constexpr std::size_t worth_copying = 16 * 1024;

task<> send_with_output(wire& over, std::string_view piece, std::string_view after,
                        wait_limits wait) {
  if (piece.size() > worth_copying) return over.send(piece, after, wait);
  over.output.append(piece).append(after);
  return over.flush(wait);
}

task<> send_file_part(wire& over, std::shared_ptr<file_part> rest, wait_limits wait) {
  co_await over.send_file(*rest, wait);
  for (std::string piece; rest->size != 0;) {
    co_await rest->read_next(piece);
    co_await send_with_output(over, piece, {}, wait);
  }
  if (!over.output.empty()) co_await over.flush(wait);
}

// Small pieces gather in the output. A second G sends that, and so gets its turn when the generator
// waits: pieces that come together share a write, and none is held back for a later one.
class piece_sender {
 public:
  piece_sender(wire& over, body& content, bool chunked, wait_limits wait)
      : wire_(over),
        declared_(content.size()),
        pieces_(content.chunks()),
        chunked_(chunked),
        wait_(wait) {}

  task<> run(scope& both) {
    both.go(flush_when_due());
    // Whatever would complete the message, be it the head, waits for the generator to end, since
    // that may yet fail or yield more.
    const bool head_is_all = declared_ == std::uint64_t{0};
    if (!head_is_all) due_.set();
    const result<> made = co_await attempt(timeout(wait_.end, gather_all()));
    is_over_ = true;
    due_.set();
    const auto turn = co_await writing_.lock();
    if (made) co_return co_await send_with_output(wire_, last_, chunked_ ? "0\r\n\r\n" : "", wait_);

    // What came before the error is still sent. If that fails, the peer is blamed for both.
    if (!wire_.failed() && !head_is_all) {
      const result<> sent = co_await attempt(wire_.flush(wait_));
      if (!sent && made.error() != weft::detail::timeout_code())
        report_error("a body failed", made.failure());
    }
    made.value();
  }

 private:
  task<> gather_all() {
    std::uint64_t total = 0;
    while (std::optional<std::string> piece = co_await pieces_.next()) {
      // A generator that never waits would otherwise not meet the deadline.
      if (wait_.end != time_point::max() && now() >= wait_.end) throw timed_out();
      if (piece->empty()) continue;
      total += piece->size();
      if (declared_ && total > *declared_) throw miscounted("more");
      if (declared_ == total) {
        last_ = std::move(*piece);
        continue;
      }
      const auto turn = co_await writing_.lock();
      const std::string_view after = chunked_ ? "\r\n" : "";
      const bool was_empty = wire_.output.empty();
      if (chunked_) {
        append_number(wire_.output, piece->size(), 16);
        wire_.output += after;
      }
      // Only on a socket is there a system call to spare.
      if (!wire_.stream.socket() || piece->size() > worth_copying ||
          wire_.output.size() >= wire::batch_bytes) {
        co_await send_with_output(wire_, *piece, after, wait_);
        continue;
      }
      wire_.output.append(*piece).append(after);
      if (was_empty) due_.set();
    }
    if (declared_ && total < *declared_) throw miscounted("fewer");
  }

  task<> flush_when_due() {
    while (!is_over_) {
      co_await due_.wait();
      due_.reset();
      const auto turn = co_await writing_.lock();
      if (!is_over_ && !wire_.output.empty()) co_await wire_.flush(wait_);
    }
  }

  [[nodiscard]] std::length_error miscounted(const char* how) const {
    return std::length_error("weft::http: a body yielded " + std::string(how) + " than the " +
                             std::to_string(declared_.value_or(0)) + " bytes that it declared");
  }

  wire& wire_;
  const std::optional<std::uint64_t> declared_;
  async_generator<std::string> pieces_;
  const bool chunked_;
  const wait_limits wait_;
  std::string last_;  // the piece that completes a declared size
  mutex writing_;     // the wire's writing half
  event due_;
  std::atomic<bool> is_over_ = false;
};

task<> send_pieces(wire& over, body& content, bool chunked, wait_limits wait) {
  piece_sender sender(over, content, chunked, wait);
  co_await with_scope([&sender](scope& both) { return sender.run(both); });
}

}  // namespace

task<> send_body(wire& over, body& content, bool chunked, wait_limits wait) {
  if (const std::string* const whole = body_access::whole(content))
    return send_with_output(over, *whole, {}, wait);
  if (std::shared_ptr<file_part> part = body_access::take_file(content))
    return send_file_part(over, std::move(part), wait);
  return send_pieces(over, content, chunked, wait);
}

}  // namespace weft::http::detail
