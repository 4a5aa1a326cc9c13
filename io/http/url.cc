#include <weft/io/http/url.h>

#include <algorithm>
#include <stdexcept>

#include <weft/io/http/internal/text.h>

namespace weft::http {
namespace {

using detail::take_until;
constexpr std::size_t absent = std::string_view::npos;

[[noreturn]] void refuse_url(const std::string& why) {
  throw std::invalid_argument("weft::http::url: " + why);
}

void append_escaped(std::string& to, char c) {
  constexpr std::string_view digits = "0123456789ABCDEF";
  const auto byte = static_cast<unsigned char>(c);
  to += {'%', digits[byte / 16], digits[byte % 16]};
}

int hex_value(char c) noexcept {
  if (detail::is_digit(c)) return c - '0';
  c = detail::to_lower(c);
  return c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

bool starts_with_escape(std::string_view text) noexcept {
  return text.size() >= 3 && text[0] == '%' && hex_value(text[1]) >= 0 && hex_value(text[2]) >= 0;
}

std::string_view without_white_space(std::string_view text) noexcept {
  constexpr std::string_view white = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(white), text.size()));
  return text.substr(0, text.find_last_not_of(white) + 1);
}

// For a message, since what comes before an @ may be a password.
std::string quote_url(std::string_view text) {
  const std::size_t at = text.rfind('@');
  return detail::quote(at == absent ? std::string(text) : "..." + std::string(text.substr(at)));
}

// False if it met a % that lacks its digits.
bool append_decoded(std::string& to, std::string_view encoded, char plus) {
  bool sound = true;
  for (std::size_t i = 0; i < encoded.size(); ++i) {
    const char c = encoded[i];
    if (starts_with_escape(encoded.substr(i))) {
      to += static_cast<char>(hex_value(encoded[i + 1]) * 16 + hex_value(encoded[i + 2]));
      i += 2;
    } else {
      sound = sound && c != '%';
      to += c == '+' ? plus : c;
    }
  }
  return sound;
}

// RFC 3986, section 5.2.4, for a path that is empty or starts with a slash.
std::string without_dot_segments(std::string_view path) {
  std::string kept;
  while (!path.empty()) {
    const std::string_view segment = detail::take_segment(path);
    // Browsers and servers take %2e for a dot too.
    const std::string plain = segment.size() <= 6 ? percent_decode(segment).value_or("") : "";
    if (plain == ".." && !kept.empty()) kept.erase(kept.rfind('/'));
    if (plain != "." && plain != "..")
      kept.append("/").append(segment);
    else if (path.empty())
      kept += '/';
  }
  return kept.empty() ? "/" : kept;
}

bool is_host(std::string_view host) noexcept {
  if (host.starts_with('[')) {
    return host.size() > 3 && host.ends_with(']') && host.find(':') != absent &&
           std::ranges::all_of(host.substr(1, host.size() - 2),
                               [](char c) { return hex_value(c) >= 0 || c == ':' || c == '.'; });
  }
  return !host.empty() && std::ranges::all_of(host, [](char c) {
    return detail::is_alphanumeric(c) || c == '-' || c == '.' || c == '_';
  });
}

}  // namespace

url::url(std::string_view text) {
  std::string_view rest = without_white_space(text);
  const std::string scheme = detail::lowered(take_until(rest, ':'));
  if ((scheme != "http" && scheme != "https") || !rest.starts_with("//"))
    refuse_url(quote_url(text) + " does not start with http:// or https://");
  secure_ = scheme == "https";
  rest.remove_prefix(2);
  const std::string_view authority = rest.substr(0, rest.find_first_of("/?#"));
  try {
    set_authority(authority);
  } catch (const std::invalid_argument&) {
    // What was taken for the host or the port may be part of a password.
    if (rest.find('@', authority.size()) == absent) throw;
    refuse_url(quote_url(text) +
               " has a bad host or port; in a password, percent-encode / ? and #");
  }
  set_target(rest.substr(authority.size()));
}

void url::set_authority(std::string_view authority) {
  if (const std::size_t at = authority.rfind('@'); at != absent) {
    // A browser would end the host at a backslash, and so go elsewhere.
    if (authority.find('\\') != absent) refuse_url("it has a backslash before its host");
    append_decoded(credentials_, authority.substr(0, at), '+');
    if (at != 0 && credentials_.find(':') == absent) credentials_ += ':';
    authority.remove_prefix(at + 1);
  }
  const std::size_t colon =
      authority.find(':', authority.starts_with('[') ? authority.find(']') : 0);
  const std::string_view host = authority.substr(0, colon);
  if (std::ranges::any_of(host, [](char c) { return static_cast<unsigned char>(c) > 0x7f; }))
    refuse_url(detail::quote(host) + " is not ASCII; write it as Punycode, which starts with xn--");
  if (!is_host(host)) refuse_url(detail::quote(host) + " is not a host");
  host_ = detail::lowered(host);
  port_ = secure_ ? 443 : 80;
  if (colon == absent || colon + 1 == authority.size()) return;
  const std::string_view digits = authority.substr(colon + 1);
  const std::uint64_t port = detail::to_number(digits).value_or(0);
  if (port == 0 || port > UINT16_MAX) refuse_url(detail::quote(digits) + " is not a port");
  port_ = static_cast<std::uint16_t>(port);
}

void url::set_target(std::string_view target) {
  std::string encoded;
  for (target = take_until(target, '#'); !target.empty(); target.remove_prefix(1)) {
    const char c = target.front();
    if (detail::is_control(c)) refuse_url("it has a control character");
    // RFC 3986, sections 3.3 and 3.4.
    if (detail::is_alphanumeric(c) || starts_with_escape(target) ||
        std::string_view("/?-._~!$&'()*+,;=:@").find(c) != absent)
      encoded += c;
    else
      append_escaped(encoded, c);
  }
  const std::string_view all = encoded;
  const std::string_view path = all.substr(0, all.find('?'));
  target_ = without_dot_segments(path).append(all.substr(path.size()));
}

url url::resolve(std::string_view reference) const {
  reference = without_white_space(reference);
  reference = take_until(reference, '#');
  const auto* const past_scheme = std::ranges::find_if_not(reference, [](char c) {
    return detail::is_alphanumeric(c) || c == '+' || c == '-' || c == '.';
  });
  if (past_scheme != reference.end() && *past_scheme == ':') return url(reference);
  if (reference.starts_with("//"))
    return url((secure_ ? "https:" : "http:") + std::string(reference));

  url resolved = *this;
  if (reference.empty()) return resolved;
  std::string base = target_.substr(0, target_.find('?'));
  if (reference.starts_with('/'))
    base.clear();
  else if (!reference.starts_with('?'))
    base.erase(base.rfind('/') + 1);
  resolved.set_target(base.append(reference));
  return resolved;
}

std::string_view url::host() const noexcept {
  const std::string_view host = host_;
  return host.starts_with('[') ? host.substr(1, host.size() - 2) : host;
}

std::string url::host_and_port() const { return host_ + ':' + std::to_string(port_); }

std::string url::authority() const {
  return port_ == (secure_ ? 443 : 80) ? host_ : host_and_port();
}

std::string url::origin() const { return (secure_ ? "https://" : "http://") + authority(); }

std::string percent_encode(std::string_view plain) {
  std::string encoded;
  for (const char c : plain) {
    if (detail::is_alphanumeric(c) || std::string_view("-._~").find(c) != absent)
      encoded += c;
    else
      append_escaped(encoded, c);
  }
  return encoded;
}

std::optional<std::string> percent_decode(std::string_view encoded) {
  std::string plain;
  if (!append_decoded(plain, encoded, '+')) return std::nullopt;
  return plain;
}

form parse_form(std::string_view encoded) {
  form pairs;
  while (!encoded.empty()) {
    std::string_view pair = take_until(encoded, '&');
    if (pair.empty()) continue;
    auto& [name, value] = pairs.emplace_back();
    append_decoded(name, take_until(pair, '='), ' ');
    append_decoded(value, pair, ' ');
  }
  return pairs;
}

}  // namespace weft::http
