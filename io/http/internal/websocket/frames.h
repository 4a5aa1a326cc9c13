// WebSocket's frames (RFC 6455, section 5). It does no I/O.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace weft::http::detail {

enum class opcode : std::uint8_t { continuation, text, binary, close = 8, ping, pong };

inline constexpr std::size_t most_control_bytes = 125;

bool is_utf8(std::string_view text) noexcept;
bool may_send_close_code(int code) noexcept;
void fill_randomly(char* bytes, std::size_t size);

// With no mask, as a server sends it.
void append_frame_head(std::string& to, opcode kind, std::size_t size);
// A client's is masked.
void append_frame(std::string& to, opcode kind, std::string_view payload, bool is_masked);

class frame_reader {
 public:
  struct step {
    enum class kind : std::uint8_t { needs_more, message, control, violation };
    kind found = kind::needs_more;
    opcode control{};
    std::string payload;  // of that
    std::uint16_t close_code = 0;
    const char* why = "";
  };

  frame_reader(std::size_t max_message_bytes, bool expects_masks) noexcept
      : max_message_bytes_(max_message_bytes), expects_masks_(expects_masks) {}

  // Uses up `input` as far as the next thing that it finds. It leaves less than a control frame.
  // A message is found again until it has been taken.
  step read(std::string_view& input);

  [[nodiscard]] bool is_text() const noexcept { return message_kind_ == opcode::text; }
  std::string take_message() noexcept;
  [[nodiscard]] bool is_inside_frame() const noexcept { return left_ != 0; }

 private:
  // False if it needs more.
  bool read_head(std::string_view& input, step& into);
  const char* fault_of(std::uint8_t first, std::uint8_t second) const noexcept;
  bool check_text() noexcept;

  std::string message_;
  std::size_t max_message_bytes_;
  std::size_t checked_ = 0;  // how much of the message is known to be UTF-8
  std::uint64_t left_ = 0;   // of the frame
  std::array<char, 4> mask_{};
  opcode message_kind_ = opcode::continuation;  // between messages
  bool is_final_ = false;
  bool expects_masks_;
};

}  // namespace weft::http::detail
