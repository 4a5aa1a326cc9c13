#include <weft/io/http/internal/text.h>

#include <openssl/evp.h>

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

bool is_authority(std::string_view host) noexcept {
  return std::ranges::all_of(host, [](char c) {
    return is_alphanumeric(c) || c == '.' || c == ':' ||
           std::string_view("-_[]~%!$&'()*+,;=").find(c) != std::string_view::npos;
  });
}

bool is_framing_field(std::string_view name) noexcept {
  return equal_ignoring_case(name, "Content-Length") ||
         equal_ignoring_case(name, "Transfer-Encoding") ||
         equal_ignoring_case(name, "Connection") || equal_ignoring_case(name, "Keep-Alive");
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

parameter take_parameter(std::string_view& list) {
  const std::size_t end_of_name = std::min(list.find_first_of("=;"), list.size());
  parameter taken{trimmed(list.substr(0, end_of_name))};
  list.remove_prefix(end_of_name);
  if (list.starts_with('=')) list = trimmed(list.substr(1));
  if (!list.starts_with('"')) {
    taken.value = trimmed(take_until(list, ';'));
    return taken;
  }
  std::size_t at = 1;
  for (; at < list.size() && list[at] != '"'; ++at) {
    // Browsers do not escape a backslash, so one that stands before anything else is itself.
    const std::string_view rest = list.substr(at);
    const bool escapes_quote =
        rest.starts_with(R"(\")") && rest.size() > 2 && !rest.substr(2).starts_with("; ");
    if (rest.starts_with(R"(\\)") || escapes_quote) ++at;
    taken.value += list[at];
  }
  list.remove_prefix(at);
  take_until(list, ';');
  return taken;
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

std::string to_base64(std::string_view bytes) {
  std::string encoded((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(encoded.data()),
                  reinterpret_cast<const unsigned char*>(bytes.data()),
                  static_cast<int>(bytes.size()));
  return encoded;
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
