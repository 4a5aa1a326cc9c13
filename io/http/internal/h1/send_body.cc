#include <weft/io/http/internal/h1/send_body.h>

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include <weft/core/task/attempt.h>
#include <weft/io/http/internal/body_access.h>
#include <weft/io/http/internal/file_part.h>
#include <weft/io/http/internal/header_access.h>
#include <weft/io/http/internal/text.h>
#include <weft/sched/cancel/scope.h>
#include <weft/sched/cancel/timeout.h>
#include <weft/sched/executor/report.h>
#include <weft/sched/executor/when_all.h>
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

task<> send_whole(wire& over, std::string_view content, wait_limits wait) {
  over.content_sent += content.size();
  return send_with_output(over, content, {}, wait);
}

task<> send_file_part(wire& over, std::shared_ptr<file_part> rest, wait_limits wait) {
  co_await over.send_file(*rest, wait);
  for (std::string piece; rest->size != 0;) {
    co_await rest->read_next(piece);
    co_await send_whole(over, piece, wait);
  }
  if (!over.output.empty()) co_await over.flush(wait);
}

// Small pieces gather in the output. A second G sends that, and so gets its turn when the generator
// waits: pieces that come together share a write, and none is held back for a later one.
class piece_sender {
 public:
  piece_sender(wire& over, body& content, bool chunked, wait_limits wait)
      : wire_(over),
        head_is_all_(content.size() == 0 && !chunked),
        pieces_(body_access::pieces_to_send(content)),
        extras_(body_access::find_extras(content)),
        chunked_(chunked),
        wait_(wait) {}

  task<> run(scope& both) {
    both.go(flush_when_due());
    // A head that completes the message waits for the generator to end, as a last piece does.
    if (!head_is_all_) due_.set();
    const bool may_stop = extras_ != nullptr && extras_->ends_at != nullptr;
    task<> gathering = may_stop ? gather_until_stopped() : gather_all();
    const result<> made = co_await attempt(timeout(wait_.end, gathering));
    is_over_ = true;
    due_.set();
    const auto turn = co_await writing_.lock();
    if (made && chunked_) append_last_chunk();
    if (made) co_return co_await wire_.flush(wait_);

    // What came before the error is still sent. If that fails, the peer is blamed for both.
    if (!wire_.failed() && !head_is_all_) {
      const result<> sent = co_await attempt(wire_.flush(wait_));
      if (!sent && made.error() != weft::detail::timeout_code())
        report_error("a body failed", made.failure());
    }
    made.value();
  }

 private:
  task<> gather_all() {
    while (std::optional<std::string> piece = co_await pieces_.next()) {
      // A generator that never waits would otherwise not meet the deadline.
      if (wait_.end != time_point::max() && now() >= wait_.end) throw timed_out();
      if (piece->empty()) continue;
      const auto turn = co_await writing_.lock();
      const bool was_empty = wire_.output.empty();
      const std::string_view after = begin_chunk(piece->size());
      // Only on a socket is there a system call to spare.
      if (!wire_.stream.socket() || piece->size() > worth_copying ||
          wire_.output.size() >= wire::batch_bytes) {
        co_await send_with_output(wire_, *piece, after, wait_);
        continue;
      }
      wire_.output.append(*piece).append(after);
      if (was_empty) due_.set();
    }
  }

  // The lock is held while the generator is cancelled, so that no write is cut short.
  task<> gather_until_stopped() {
    const auto between_writes = [this]() -> task<mutex::guard> {
      co_await extras_->ends_at->wait();
      co_return co_await writing_.lock();
    };
    co_await when_any(gather_all(), between_writes());
  }

  // Gives what follows the content.
  std::string_view begin_chunk(std::size_t size) {
    wire_.content_sent += size;
    if (!chunked_) return {};
    append_number(wire_.output, size, 16);
    wire_.output += "\r\n";
    return "\r\n";
  }

  void append_last_chunk() {
    wire_.output += "0\r\n";
    if (extras_ != nullptr) {
      for (const field each : extras_->trailers)
        if (!is_framing_field(each.name)) append_field(wire_.output, each.name, each.value);
    }
    wire_.output += "\r\n";
  }

  task<> flush_when_due() {
    const bool beats = extras_ != nullptr && extras_->heartbeat;
    while (!is_over_) {
      bool was_quiet = false;
      if (beats)
        was_quiet = !co_await attempt(timeout(extras_->heartbeat->interval, due_.wait()));
      else
        co_await due_.wait();
      due_.reset();
      const auto turn = co_await writing_.lock();
      if (is_over_) break;
      if (was_quiet) {
        const std::string_view after = begin_chunk(extras_->heartbeat->text.size());
        wire_.output.append(extras_->heartbeat->text).append(after);
      }
      if (!wire_.output.empty()) co_await wire_.flush(wait_);
    }
  }

  wire& wire_;
  const bool head_is_all_;
  async_generator<std::string> pieces_;
  const body_extras* const extras_;
  const bool chunked_;
  const wait_limits wait_;
  mutex writing_;  // the wire's writing half
  event due_;
  std::atomic<bool> is_over_ = false;
};

task<> send_pieces(wire& over, body& content, bool chunked, wait_limits wait) {
  piece_sender sender(over, content, chunked, wait);
  co_await with_scope([&](scope& both) { return sender.run(both); });
}

}  // namespace

task<> send_body(wire& over, body& content, bool chunked, wait_limits wait) {
  if (chunked) return send_pieces(over, content, true, wait);
  if (const std::string* const whole = body_access::whole(content))
    return send_whole(over, *whole, wait);
  if (std::shared_ptr<file_part> part = body_access::take_file(content))
    return send_file_part(over, std::move(part), wait);
  return send_pieces(over, content, false, wait);
}

}  // namespace weft::http::detail
