// What clients and replicas say to each other, one line at a time:
//
//   KEY VERSION VALUE .
//
// A request offers the replica that entry, which it keeps if it is newer than its own. The reply is
// the entry that it has then. So version 0 only asks, and any request may be repeated.
#pragma once

#include <charconv>
#include <compare>
#include <cstdint>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>

namespace kv {

// Ordered by version. Two writers may choose the same one, and then the value decides.
struct entry {
  std::uint64_t version = 0;
  std::string value;
  auto operator<=>(const entry&) const = default;
};

struct record {
  std::string key;
  entry held;
};

// As one word, whatever is in it.
inline std::string escape(std::string_view text) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string word = "=";
  for (const unsigned char each : text) {
    if (each > ' ' && each < 0x7f && each != '%')
      word += static_cast<char>(each);
    else
      word += {'%', digits[each / 16], digits[each % 16]};
  }
  return word;
}

inline std::optional<std::string> unescape(std::string_view word) {
  if (!word.starts_with('=')) return std::nullopt;
  std::string text;
  for (std::size_t at = 1; at < word.size(); ++at) {
    auto byte = static_cast<unsigned char>(word[at]);
    if (byte == '%') {
      const std::string_view digits = word.substr(at + 1, 2);
      if (digits.size() < 2 ||
          std::from_chars(digits.begin(), digits.end(), byte, 16).ptr != digits.end())
        return std::nullopt;
      at += 2;
    }
    text += static_cast<char>(byte);
  }
  return text;
}

inline std::string to_line(const record& said) {
  return escape(said.key) + ' ' + std::to_string(said.held.version) + ' ' +
         escape(said.held.value) + " .\n";
}

// Nothing if it is malformed, or was cut short by a crash.
inline std::optional<record> from_line(const std::string& line) {
  std::istringstream words(line);
  std::string key, value, end, extra;
  std::uint64_t version = 0;
  if (!(words >> key >> version >> value >> end) || end != "." || words >> extra)
    return std::nullopt;
  auto plain_key = unescape(key), plain_value = unescape(value);
  if (!plain_key || !plain_value) return std::nullopt;
  return record{*plain_key, {version, *plain_value}};
}

}  // namespace kv
