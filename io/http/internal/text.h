// The lexical rules of RFC 9110, in ASCII whatever the locale.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace weft::http::detail {

constexpr char to_lower(char c) noexcept {
  return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
}
constexpr bool is_digit(char c) noexcept { return c >= '0' && c <= '9'; }
constexpr bool is_alphanumeric(char c) noexcept {
  return is_digit(c) || (to_lower(c) >= 'a' && to_lower(c) <= 'z');
}
constexpr bool is_control(char c) noexcept {
  return static_cast<unsigned char>(c) < 0x20 || c == 0x7f;
}

constexpr bool equal_ignoring_case(std::string_view a, std::string_view b) noexcept {
  return a.size() == b.size() && std::equal(a.begin(), a.end(), b.begin(), [](char x, char y) {
           return to_lower(x) == to_lower(y);
         });
}

bool is_token(std::string_view text) noexcept;
// Whether it has only what a Host may.
bool is_authority(std::string_view host) noexcept;
// Whether the connection, and not the user, decides on a field of this name.
bool is_framing_field(std::string_view name) noexcept;
std::string lowered(std::string_view text);
// Without the spaces and tabs at either end.
std::string_view trimmed(std::string_view text) noexcept;

// Takes from `text` what comes before the first `separator`, or all of it, and drops the separator.
constexpr std::string_view take_until(std::string_view& text, char separator) noexcept {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

// Takes "/segment" from the front of `path`, and gives it without the slash.
constexpr std::string_view take_segment(std::string_view& path) noexcept {
  const std::string_view segment = path.substr(0, path.find('/', 1));
  path.remove_prefix(segment.size());
  return segment.substr(1);
}

// Takes the next `name=value` from a list with semicolons between, and unquotes its value.
struct parameter {
  std::string_view name;
  std::string value;
};
parameter take_parameter(std::string_view& list);

// Whether a comma-separated list has this token.
bool lists(std::string_view list, std::string_view token) noexcept;

// Nothing unless all of `text` is a decimal number that fits.
std::optional<std::uint64_t> to_number(std::string_view text) noexcept;
void append_number(std::string& to, std::uint64_t number, int base = 10);

std::string to_base64(std::string_view bytes);

// For an error message: in quotes, cut short, and with control characters spelled out.
std::string quote(std::string_view text);

}  // namespace weft::http::detail
