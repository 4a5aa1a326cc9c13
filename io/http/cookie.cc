#include <weft/io/http/cookie.h>

#include <algorithm>
#include <stdexcept>
#include <string_view>

#include <weft/io/http/internal/text.h>
#include <weft/io/http/request.h>

namespace weft::http {
namespace {

// RFC 6265, section 4.1.1.
bool is_cookie_text(std::string_view text, std::string_view excluded) noexcept {
  return std::ranges::all_of(text, [excluded](char c) {
    return c > ' ' && c < 0x7f && excluded.find(c) == std::string_view::npos;
  });
}

// Null if there is none.
const char* fault_of(const cookie& kept) noexcept {
  constexpr std::size_t largest = 4096;
  if (!detail::is_token(kept.name)) return "has a name that is no token";
  if (!is_cookie_text(kept.value, "\",;\\")) return "has a value that must be percent-encoded";
  if (kept.name.size() + kept.value.size() > largest) return "is larger than 4096 bytes";
  if (!kept.path.starts_with('/') || !is_cookie_text(kept.path, ";")) return "has a bad path";
  if (!is_cookie_text(kept.domain, ";/:")) return "has a bad domain";
  const bool is_for_host = kept.name.starts_with("__Host-");
  if (!kept.secure &&
      (kept.same_site == same_site::none || is_for_host || kept.name.starts_with("__Secure-")))
    return "must be secure, or browsers drop it";
  if (is_for_host && (kept.path != "/" || !kept.domain.empty()))
    return "must have the path / and no domain, or browsers drop it";
  return nullptr;
}

std::string_view name_of(same_site rule) noexcept {
  if (rule == same_site::strict) return "Strict";
  return rule == same_site::lax ? "Lax" : "None";
}

}  // namespace

void set_cookie(response& in, const cookie& kept) {
  if (const char* const fault = fault_of(kept))
    throw std::invalid_argument("weft::http: the cookie " + detail::quote(kept.name) + ' ' + fault);
  std::string line = kept.name + '=' + kept.value + "; Path=" + kept.path;
  if (!kept.domain.empty()) line += "; Domain=" + kept.domain;
  if (kept.max_age)
    line += "; Max-Age=" + std::to_string(std::max(*kept.max_age, std::chrono::seconds(0)).count());
  if (kept.secure) line += "; Secure";
  if (kept.http_only) line += "; HttpOnly";
  in.headers.add("Set-Cookie", line.append("; SameSite=").append(name_of(kept.same_site)));
}

std::optional<std::string_view> request::cookie(std::string_view name) const noexcept {
  for (const field each : headers) {
    if (!detail::equal_ignoring_case(each.name, "Cookie")) continue;
    for (std::string_view rest = each.value; !rest.empty();) {
      std::string_view pair = detail::take_until(rest, ';');
      if (pair.find('=') == std::string_view::npos) continue;
      if (detail::trimmed(detail::take_until(pair, '=')) != name) continue;
      const std::string_view value = detail::trimmed(pair);
      const bool is_quoted = value.size() >= 2 && value.starts_with('"') && value.ends_with('"');
      return is_quoted ? value.substr(1, value.size() - 2) : value;
    }
  }
  return std::nullopt;
}

}  // namespace weft::http
