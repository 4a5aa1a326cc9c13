#include <weft/io/http/internal/wire.h>

#include <array>
#include <stdexcept>
#include <utility>

#include <weft/core/task/attempt.h>
#include <weft/io/http/internal/body_access.h>
#include <weft/io/http/internal/file_part.h>
#include <weft/io/http/internal/text.h>
#include <weft/sched/cancel/timeout.h>

namespace weft::http::detail {
namespace {

// A larger piece of a body is sent from where it lies.
constexpr std::size_t worth_copying = 16384;

}  // namespace

void require_positive(const char* option, std::size_t count) {
  if (count == 0)
    throw std::invalid_argument(std::string("weft::http: ") + option + " must be positive");
}

void require_positive(const char* option, duration length) {
  require_positive(option, static_cast<std::size_t>(length.length().count()));
}

bool is_framing_field(std::string_view name) noexcept {
  return equal_ignoring_case(name, "Content-Length") ||
         equal_ignoring_case(name, "Transfer-Encoding") ||
         equal_ignoring_case(name, "Connection") || equal_ignoring_case(name, "Keep-Alive");
}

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

std::string wire::parse_content() {
  std::string content;
  while (!message.done()) {
    const parser::step step = advance();
    if (step.used == 0) break;
    content += step.content;
  }
  return content;
}

task<std::string> wire::read_content(wait_limits wait) {
  // Framing alone is no progress.
  const time_point until = wait.next();
  for (;;) {
    std::string content = parse_content();
    if (!content.empty() || message.done()) co_return content;
    const bool more = co_await receive(until);
    // A reset is told only once. If a write met it, reading finds what looks like the end.
    if (!more && (failed() || !message.end_of_input())) fail(errc::truncated);
  }
}

task<> wire::send(std::string_view piece, std::string_view after, wait_limits wait) {
  // Nothing may follow half a message.
  if (std::exchange(cut_short_, true)) fail(std::make_error_code(std::errc::broken_pipe));
  std::array<const_buffer, 3> parts{output, piece, after};
  // The stream keeps to the stall limit by itself.
  task<> writing = stream.write_all(parts);
  result<> sent;
  if (wait.end == time_point::max())
    sent = co_await attempt(writing);
  else
    sent = co_await attempt(timeout(wait.end, writing));
  if (!sent) [[unlikely]]
    failed_.store(true, std::memory_order_relaxed);
  sent.value();
  cut_short_ = false;
  output.clear();
}

task<> wire::send_piece(std::string_view piece, bool chunked, wait_limits wait) {
  const std::string_view after = chunked ? "\r\n" : "";
  if (chunked) {
    append_number(output, piece.size(), 16);
    output += "\r\n";
  }
  if (piece.size() > worth_copying) return send(piece, after, wait);
  output.append(piece).append(after);
  return flush(wait);
}

task<> wire::send_file(file_part& rest, wait_limits wait) {
  // What stops this is met again, and told apart, by the reads and writes that follow.
  if (stream.can_send_files() && !cut_short_) {
    cut_short_ = true;
    weft::detail::file_transfer left{output, rest.source.native_handle(), rest.offset, rest.size};
    const result<> sent = co_await attempt(timeout(wait.end, stream.send_file(left)));
    if (!sent) failed_.store(true, std::memory_order_relaxed);
    sent.value();
    cut_short_ = false;
    output.erase(0, output.size() - left.head.size());
    rest.offset = left.offset;
    rest.size = left.size;
  }
  for (std::string piece; rest.size != 0;) {
    co_await rest.read_next(piece);
    co_await send_piece(piece, false, wait);
  }
  if (!output.empty()) co_await flush(wait);
}

task<> wire::send_body(body& content, bool chunked, wait_limits wait) {
  if (const std::string* const whole = body_access::whole(content)) {
    co_await send_piece(*whole, false, wait);
    co_return;
  }
  if (const std::shared_ptr<file_part> part = body_access::take_file(content)) {
    co_await send_file(*part, wait);
    co_return;
  }
  const std::optional<std::uint64_t> declared = content.size();
  async_generator<std::string> chunks = content.chunks();
  // The first chunk may be long in coming. But whatever would complete the message, be it the head,
  // waits for the generator to end, since that may yet fail or yield more.
  if (declared != std::uint64_t{0}) co_await flush(wait);
  std::string last;

  const auto miscounted = [&](const char* how) {
    return std::length_error("weft::http: a body yielded " + std::string(how) + " than the " +
                             std::to_string(*declared) + " bytes that it declared");
  };
  std::uint64_t sent = 0;
  for (;;) {
    std::optional<std::string> chunk = co_await timeout(wait.end, chunks.next());
    if (!chunk) break;
    if (chunk->empty()) continue;
    sent += chunk->size();
    if (declared && sent > *declared) throw miscounted("more");
    if (declared == sent)
      last = std::move(*chunk);
    else
      co_await send_piece(*chunk, chunked, wait);
  }
  if (declared && sent < *declared) throw miscounted("fewer");
  if (chunked) output += "0\r\n\r\n";
  co_await send_piece(last, false, wait);
}

}  // namespace weft::http::detail
