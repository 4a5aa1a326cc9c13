#include <weft/io/http/internal/wire.h>

#include <cstring>
#include <stdexcept>
#include <utility>

#include <weft/core/task/attempt.h>
#include <weft/io/http/internal/body_access.h>
#include <weft/io/http/internal/text.h>
#include <weft/sched/cancel/timeout.h>

namespace weft::http::detail {
namespace {

// The input buffer starts at the one size, and grows to the other while reads fill it.
constexpr std::size_t resting_size = 2048;
constexpr std::size_t working_size = 65536;
// A larger piece of a body is sent from where it lies.
constexpr std::size_t worth_copying = 65536;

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

wire::wire(transport over, std::size_t max_header_bytes, duration stall_timeout,
           std::string reading)
    : stream(std::move(over)), message(max_header_bytes), reading_(std::move(reading)) {
  stream.set_stall_limit(stall_timeout);
}

void wire::fail(std::error_code code, const char* why) {
  failed_.store(true, std::memory_order_relaxed);
  throw std::system_error(code, *why == '\0' ? reading_ : reading_ + " (" + why + ')');
}

mutable_buffer wire::input_space() {
  const bool was_filled = end_ == input_.size();
  if (begin_ != 0) {
    if (begin_ != end_) std::memmove(input_.data(), input_.data() + begin_, end_ - begin_);
    end_ -= std::exchange(begin_, 0);
  }
  if (end_ == input_.size() || (was_filled && input_.size() < working_size))
    input_.resize(std::max(resting_size, 2 * input_.size()));
  return std::span(input_).subspan(end_);
}

void wire::shrink() {
  if (input_.size() > 2 * resting_size) {
    // A stray line break may be left.
    std::string(unparsed()).swap(input_);
    begin_ = 0;
    end_ = input_.size();
  }
  if (output.capacity() > 4 * resting_size && output.empty()) std::string().swap(output);
}

task<bool> wire::receive(time_point until) {
  // A peer that always has more would otherwise never meet the deadline.
  if (now() >= until) fail(weft::detail::timeout_code());
  const result<std::size_t> count = co_await attempt(timeout(until, stream.read(input_space())));
  if (count.error() == std::errc::timed_out) fail(count.error());
  if (!count) failed_.store(true, std::memory_order_relaxed);
  received(count.value());
  co_return count.value() != 0;
}

void wire::begin(message_kind kind) {
  message.begin(kind);
  before_message_ = true;
}

parser::step wire::advance() {
  if (begin_ == end_) return {};
  const parser::step step = message.feed(unparsed());
  if (step.problem != errc{}) [[unlikely]]
    fail(step.problem, step.why);
  begin_ += step.used;
  return step;
}

bool wire::parse_head() {
  if (before_message_) {
    // Some senders end a body with a line break that they do not count (RFC 9112, section 2.2).
    while (unparsed().starts_with("\r\n")) begin_ += 2;
    if (unparsed().empty() || unparsed() == "\r") return false;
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

task<> wire::send(std::string_view bytes, wait_limits wait, bool is_output) {
  // Nothing may follow half a message.
  if (std::exchange(cut_short_, true)) fail(std::make_error_code(std::errc::broken_pipe));
  while (!bytes.empty()) {
    // The stream keeps to the stall limit by itself.
    result<std::size_t> count{failure()};
    if (wait.end == time_point::max())
      count = co_await attempt(stream.write(bytes));
    else if (now() < wait.end)
      count = co_await attempt(timeout(wait.end, stream.write(bytes)));
    else  // A peer that always has room would otherwise never meet the deadline.
      fail(weft::detail::timeout_code());
    if (!count) [[unlikely]]
      failed_.store(true, std::memory_order_relaxed);
    bytes.remove_prefix(count.value());
  }
  cut_short_ = false;
  if (is_output) output.clear();
}

task<> wire::send_piece(std::string_view piece, bool chunked, wait_limits wait) {
  if (chunked) {
    append_number(output, piece.size(), 16);
    output += "\r\n";
  }
  if (piece.size() <= worth_copying) {
    output += piece;
  } else {
    co_await flush(wait);
    co_await send(piece, wait, false);
  }
  if (chunked) output += "\r\n";
  co_await flush(wait);
}

task<> wire::send_body(body& content, bool chunked, wait_limits wait) {
  if (const std::string* const whole = body_access::whole(content)) {
    co_await send_piece(*whole, false, wait);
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
