#include <weft/io/http/internal/websocket/frames.h>

#include <openssl/rand.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <utility>

#include <boost/beast/websocket/detail/utf8_checker.hpp>

namespace weft::http::detail {
namespace {

using step = frame_reader::step;
using boost::beast::websocket::detail::utf8_checker;

constexpr std::uint8_t top_bit = 0x80;  // FIN in the first byte, and MASK in the second
constexpr std::uint8_t size_in_two = 126, size_in_eight = 127;

std::uint8_t byte_at(std::string_view text, std::size_t at) noexcept {
  return static_cast<std::uint8_t>(text[at]);
}

std::uint64_t big_endian(std::string_view bytes) noexcept {
  std::uint64_t number = 0;
  for (const char each : bytes) number = number << 8U | static_cast<std::uint8_t>(each);
  return number;
}

// It leaves `mask` as the next byte needs it.
void append_masked(std::string& to, std::string_view bytes, std::array<char, 4>& mask) {
  const std::size_t start = to.size();
  to += bytes;
  std::uint32_t word = 0;
  std::memcpy(&word, mask.data(), sizeof word);
  if (word == 0) return;
  char* const data = to.data() + start;
  const std::size_t words = bytes.size() / sizeof word;
  for (std::size_t i = 0; i < words; ++i) {
    std::uint32_t four = 0;
    std::memcpy(&four, data + i * sizeof four, sizeof four);
    four ^= word;
    std::memcpy(data + i * sizeof four, &four, sizeof four);
  }
  const std::size_t rest = bytes.size() % sizeof word;
  for (std::size_t i = 0; i < rest; ++i) data[words * sizeof word + i] ^= mask[i];
  std::rotate(mask.begin(), mask.begin() + rest, mask.end());
}

// A call to OpenSSL costs as much as a message. Not inlined, so that no coroutine keeps the address
// of another thread's store.
[[gnu::noinline]] std::array<char, 4> fresh_mask() {
  thread_local std::array<std::array<char, 4>, 64> store;
  thread_local std::size_t left = 0;
  if (left == 0) {
    fill_randomly(reinterpret_cast<char*>(store.data()), sizeof store);
    left = store.size();
  }
  return store[--left];
}

step violation(std::uint16_t code, const char* why) {
  return {.found = step::kind::violation, .close_code = code, .why = why};
}

step control_frame(opcode kind, std::string payload) {
  step made{step::kind::control, kind, std::move(payload)};
  if (kind != opcode::close) return made;
  made.close_code = 1005;
  if (made.payload.empty()) return made;
  made.close_code = static_cast<std::uint16_t>(big_endian(made.payload.substr(0, 2)));
  if (made.payload.size() == 1 || !may_send_close_code(made.close_code))
    return violation(1002, "bad close code");
  made.payload.erase(0, 2);
  return is_utf8(made.payload) ? made : violation(1007, "the reason is not UTF-8");
}

}  // namespace

bool is_utf8(std::string_view text) noexcept {
  return text.empty() || boost::beast::websocket::detail::check_utf8(text.data(), text.size());
}

bool may_send_close_code(int code) noexcept {
  return (code >= 1000 && code <= 1003) || (code >= 1007 && code <= 1014) ||
         (code >= 3000 && code <= 4999);
}

void fill_randomly(char* bytes, std::size_t size) {
  if (RAND_bytes(reinterpret_cast<unsigned char*>(bytes), static_cast<int>(size)) != 1)
    throw std::runtime_error("weft::http: OpenSSL has no random bytes");
}

void append_frame_head(std::string& to, opcode kind, std::size_t size) {
  to += static_cast<char>(top_bit | static_cast<std::uint8_t>(kind));
  const int bytes = size < size_in_two ? 0 : (size <= UINT16_MAX ? 2 : 8);
  to += static_cast<char>(bytes == 0 ? size : (bytes == 2 ? size_in_two : size_in_eight));
  for (int i = bytes; i-- > 0;) to += static_cast<char>(size >> (8 * i));
}

void append_frame(std::string& to, opcode kind, std::string_view payload, bool is_masked) {
  const std::size_t start = to.size();
  append_frame_head(to, kind, payload.size());
  std::array<char, 4> mask{};
  if (is_masked) {
    to[start + 1] = static_cast<char>(to[start + 1] | top_bit);
    mask = fresh_mask();
    to.append(mask.data(), mask.size());
  }
  append_masked(to, payload, mask);
}

const char* frame_reader::fault_of(std::uint8_t first, std::uint8_t second) const noexcept {
  const auto kind = static_cast<opcode>(first & 0x0fU);
  if ((first & 0x70U) != 0) return "a reserved bit is set";
  if (((second & top_bit) != 0) != expects_masks_)
    return expects_masks_ ? "a client's frame has no mask" : "a server's frame has a mask";
  if (kind > opcode::pong || (kind > opcode::binary && kind < opcode::close))
    return "unknown opcode";
  if (kind >= opcode::close) {
    const bool is_sound = (first & top_bit) != 0 && (second & 0x7fU) <= most_control_bytes;
    return is_sound ? nullptr : "a control frame is long or in fragments";
  }
  const bool is_in_turn = (kind == opcode::continuation) != (message_kind_ == opcode::continuation);
  return is_in_turn ? nullptr : "a fragment is out of turn";
}

bool frame_reader::read_head(std::string_view& input, step& into) {
  if (input.size() < 2) return false;
  const std::uint8_t first = byte_at(input, 0);
  if (const char* const fault = fault_of(first, byte_at(input, 1))) {
    into = violation(1002, fault);
    return true;
  }
  std::uint64_t size = byte_at(input, 1) & 0x7fU;
  const std::size_t size_bytes = size == size_in_two ? 2 : (size == size_in_eight ? 8 : 0);
  const std::size_t head_size = 2 + size_bytes + (expects_masks_ ? mask_.size() : 0);
  if (input.size() < head_size) return false;
  if (size_bytes != 0) size = big_endian(input.substr(2, size_bytes));
  if (expects_masks_) input.copy(mask_.data(), mask_.size(), 2 + size_bytes);

  const auto kind = static_cast<opcode>(first & 0x0fU);
  if (kind >= opcode::close) {
    if (input.size() < head_size + size) return false;
    std::string payload;
    append_masked(payload, input.substr(head_size, size), mask_);
    input.remove_prefix(head_size + size);
    into = control_frame(kind, std::move(payload));
  } else if (size > max_message_bytes_ - message_.size()) {
    into = violation(1009, "a message is too large");
  } else {
    input.remove_prefix(head_size);
    if (kind != opcode::continuation) message_kind_ = kind;
    is_final_ = (first & top_bit) != 0;
    left_ = size;
  }
  return true;
}

// A character that is not whole yet is checked as far as it goes, and again with what follows.
bool frame_reader::check_text() noexcept {
  const std::string_view fresh = std::string_view(message_).substr(checked_);
  if (is_final_ && left_ == 0) return is_utf8(fresh);
  if (fresh.empty()) return true;
  if (!utf8_checker().write(reinterpret_cast<const std::uint8_t*>(fresh.data()), fresh.size()))
    return false;
  for (checked_ = message_.size() - 1; (byte_at(message_, checked_) & 0xc0U) == top_bit;)
    --checked_;
  return true;
}

step frame_reader::read(std::string_view& input) {
  step made;
  while (!is_final_ || left_ != 0) {
    if (left_ == 0 && (!read_head(input, made) || made.found != step::kind::needs_more))
      return made;
    const std::string_view piece = input.substr(0, std::min<std::uint64_t>(left_, input.size()));
    // A size that a peer only claims must not cost memory.
    if (message_.empty() && is_final_)
      message_.reserve(std::min<std::uint64_t>(left_, 64 * piece.size()));
    append_masked(message_, piece, mask_);
    input.remove_prefix(piece.size());
    left_ -= piece.size();
    if (is_text() && !check_text()) return violation(1007, "text is not UTF-8");
    if (left_ != 0) return made;
  }
  made.found = step::kind::message;
  return made;
}

std::string frame_reader::take_message() noexcept {
  message_kind_ = opcode::continuation;
  is_final_ = false;
  checked_ = 0;
  return std::exchange(message_, {});
}

}  // namespace weft::http::detail
