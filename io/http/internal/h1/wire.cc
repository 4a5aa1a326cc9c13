#include <weft/io/http/internal/h1/wire.h>

#include <algorithm>
#include <array>
#include <utility>

#include <weft/core/task/attempt.h>
#include <weft/io/http/internal/file_part.h>
#include <weft/sched/cancel/internal/outcome_of.h>
#include <weft/sched/cancel/timeout.h>

namespace weft::http::detail {
namespace {

task<> until(time_point end, task<> work) { co_await timeout(end, work); }

}  // namespace

void wire::fail(std::error_code code, const char* why) {
  failed_.store(true, std::memory_order_relaxed);
  const std::string doing(reading_);
  throw std::system_error(code, *why == '\0' ? doing : doing + " (" + why + ')');
}

task<bool> wire::receive(time_point until) {
  // A peer that always has more would otherwise never meet the deadline.
  if (now() >= until) fail(weft::detail::timeout_code());
  const result<std::size_t> count = co_await attempt(timeout(until, stream.read(input.space())));
  if (count.error() == std::errc::timed_out) fail(count.error());
  if (!count) failed_.store(true, std::memory_order_relaxed);
  input.received(count.value());
  co_return count.value() != 0;
}

void wire::begin(message_kind kind) {
  message.begin(kind);
  before_message_ = true;
}

parser::step wire::advance() {
  if (input.unparsed().empty()) return {};
  const parser::step step = message.feed(input.unparsed());
  if (step.problem != errc{}) [[unlikely]]
    fail(step.problem, step.why);
  input.consume(step.used);
  return step;
}

bool wire::parse_head() {
  if (before_message_) {
    // Some senders end a body with a line break that they do not count (RFC 9112, section 2.2).
    while (input.unparsed().starts_with("\r\n")) input.consume(2);
    if (input.unparsed().empty() || input.unparsed() == "\r") return false;
    before_message_ = false;
  }
  while (!message.head_done())
    if (advance().used == 0) return false;
  return true;
}

void wire::parse_more(body_piece& into, bool is_gathering) {
  std::string& content = into.content;
  while (!message.done()) {
    const parser::step step = advance();
    if (step.used == 0) return;
    // A length that a peer only claims must not cost memory.
    const std::size_t needed = content.size() + step.content.size();
    if (needed > content.capacity() && is_gathering && message.head.length)
      content.reserve(std::min<std::uint64_t>(*message.head.length, 64 * needed));
    content += step.content;
  }
  into.is_last = true;
  std::swap(into.trailers, message.trailers);
}

body_piece wire::parse_content() {
  body_piece piece;
  parse_more(piece, false);
  return piece;
}

task<body_piece> wire::read_content(wait_limits wait, std::size_t at_once) {
  body_piece piece;
  for (time_point until = wait.next();;) {
    const std::size_t before = piece.content.size();
    parse_more(piece, at_once != 0);
    if (piece.content.size() > at_once || piece.is_last) co_return piece;
    // Framing alone is no progress.
    if (piece.content.size() != before) until = wait.next();
    const bool more = co_await receive(until);
    // A reset is told only once. If a write met it, reading finds what looks like the end.
    if (!more && (stream.is_broken() || failed() || !message.end_of_input())) fail(errc::truncated);
  }
}

task<> wire::send(std::string_view piece, std::string_view after, wait_limits wait,
                  bool ends_stream) {
  // Nothing may follow half a message.
  if (std::exchange(cut_short_, true)) fail(std::make_error_code(std::errc::broken_pipe));
  std::array<const_buffer, 3> parts{output, piece, after};
  // The stream keeps to the stall limit by itself.
  task<> writing = stream.write_all(parts, ends_stream);
  if (wait.end != time_point::max()) writing = until(wait.end, std::move(writing));
  const result<> sent = co_await weft::detail::outcome_of<task<>>{writing, {}};
  content_sent -= std::min<std::uint64_t>(content_sent, parts[0].size() + parts[1].size());
  if (sent.failure().is_cancellation()) throw cancelled();
  conclude_sending(sent);
  output.clear();
}

task<> wire::send_file(file_part& rest, wait_limits wait) {
  if (!stream.can_send_files() || cut_short_) co_return;
  weft::detail::file_transfer left{output, rest.source.native_handle(), rest.offset, rest.size};
  cut_short_ = true;
  const result<> sent = co_await attempt(timeout(wait.end, stream.send_file(left)));
  output.erase(0, output.size() - left.head.size());
  content_sent += rest.size - left.size;
  rest.offset = left.offset;
  rest.size = left.size;
  conclude_sending(sent);
}

void wire::conclude_sending(const result<>& sent) {
  if (!sent) [[unlikely]] {
    failed_.store(true, std::memory_order_relaxed);
    sent.failure().raise();
  }
  cut_short_ = false;
}

}  // namespace weft::http::detail
