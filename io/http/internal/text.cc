#include <weft/io/http/internal/text.h>

#include <array>
#include <charconv>

namespace weft::http::detail {

bool is_token(std::string_view text) noexcept {
  static constexpr std::array<bool, 256> allowed = [] {
    std::array<bool, 256> table{};
    for (unsigned char c = 0; c < 128; ++c) table[c] = is_alphanumeric(static_cast<char>(c));
    for (const char c : std::string_view("!#$%&'*+-.^_`|~"))
      table[static_cast<unsigned char>(c)] = true;
    return table;
  }();
  return !text.empty() &&
         std::ranges::all_of(text, [](char c) { return allowed[static_cast<unsigned char>(c)]; });
}

std::string lowered(std::string_view text) {
  std::string copy(text);
  for (char& c : copy) c = to_lower(c);
  return copy;
}

std::string_view trimmed(std::string_view text) noexcept {
  while (text.starts_with(' ') || text.starts_with('\t')) text.remove_prefix(1);
  while (text.ends_with(' ') || text.ends_with('\t')) text.remove_suffix(1);
  return text;
}

bool lists(std::string_view list, std::string_view token) noexcept {
  while (!list.empty())
    if (equal_ignoring_case(trimmed(take_until(list, ',')), token)) return true;
  return false;
}

std::optional<std::uint64_t> to_number(std::string_view text) noexcept {
  std::uint64_t number = 0;
  const auto [end, failed] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (failed != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

void append_number(std::string& to, std::uint64_t number, int base) {
  std::array<char, 20> digits{};
  const char* const end = std::to_chars(digits.begin(), digits.end(), number, base).ptr;
  to.append(digits.data(), static_cast<std::size_t>(end - digits.data()));
}

std::string quote(std::string_view text) {
  constexpr std::size_t longest = 200;
  std::string quoted = "\"";
  for (const char c : text.substr(0, longest)) {
    if (is_control(c)) {
      quoted += c < 0x10 ? "\\x0" : "\\x";
      append_number(quoted, static_cast<unsigned char>(c), 16);
    } else {
      quoted += c;
    }
  }
  return quoted + (text.size() > longest ? "...\"" : "\"");
}

}  // namespace weft::http::detail
