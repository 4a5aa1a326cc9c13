// No standard covers these variables. Where curl and Go differ, this follows curl.
#include <weft/io/http/internal/client/proxies.h>

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <stdexcept>
#include <string_view>

#include <weft/io/http/internal/text.h>

namespace weft::http {

proxy_options proxy_options::from_environment() {
  const auto first_of = [](const char* name, const char* other) {
    for (const char* const each : {name, other})
      if (const char* const value = std::getenv(each); value != nullptr && *value != '\0')
        return std::string(value);
    return std::string();
  };
  // HTTP_PROXY is how CGI passes on a client's "Proxy" header.
  return {first_of("http_proxy", "http_proxy"), first_of("https_proxy", "HTTPS_PROXY"),
          first_of("no_proxy", "NO_PROXY")};
}

namespace detail {
namespace {

struct ip_address {
  std::array<unsigned char, 16> bytes{};
  std::size_t bits = 0;  // 0 if the text was none

  explicit ip_address(std::string_view text) {
    const std::string terminated(text);
    if (inet_pton(AF_INET, terminated.c_str(), bytes.data()) == 1) bits = 32;
    if (inet_pton(AF_INET6, terminated.c_str(), bytes.data()) == 1) bits = 128;
  }
};

bool is_in_network(const ip_address& host, std::string_view network) {
  const ip_address first(take_until(network, '/'));
  const std::uint64_t bits = network.empty() ? first.bits : to_number(network).value_or(UINT64_MAX);
  if (first.bits != host.bits || bits > first.bits) return false;
  for (std::size_t at = 0; at < bits; ++at)
    if (((first.bytes[at / 8] ^ host.bytes[at / 8]) & (0x80U >> at % 8)) != 0) return false;
  return true;
}

bool is_in_domain(std::string_view host, std::string_view domain) {
  domain.remove_prefix(std::min(domain.find_first_not_of("*."), domain.size()));
  if (domain.ends_with('.')) domain.remove_suffix(1);
  if (host.ends_with('.')) host.remove_suffix(1);
  return !domain.empty() && host.ends_with(domain) &&
         (host.size() == domain.size() || host[host.size() - domain.size() - 1] == '.');
}

bool matches(const url& to, std::string_view entry) {
  if (entry == "*") return true;
  // A port follows a closing bracket, or the only colon.
  if (const std::size_t colon = entry.rfind(':');
      colon != std::string_view::npos && (entry.find(':') == colon || entry[colon - 1] == ']')) {
    if (to_number(entry.substr(colon + 1)) != to.port()) return false;
    entry = entry.substr(0, colon);
  }
  if (entry.starts_with('[') && entry.ends_with(']')) entry = entry.substr(1, entry.size() - 2);
  const ip_address host(to.host());
  return host.bits != 0 ? is_in_network(host, entry) : is_in_domain(to.host(), lowered(entry));
}

}  // namespace

std::optional<url> proxy_for(const url& to, const proxy_options& among) {
  const std::string& proxy = to.secure() ? among.https : among.http;
  if (proxy.empty()) return std::nullopt;
  for (std::string_view rest = among.no_proxy; !rest.empty();) {
    const std::string_view entry = rest.substr(0, rest.find_first_of(", \t\r\n"));
    rest.remove_prefix(std::min(entry.size() + 1, rest.size()));
    if (!entry.empty() && matches(to, entry)) return std::nullopt;
  }
  try {
    return url(proxy.find("://") == std::string::npos ? "http://" + proxy : proxy);
  } catch (const std::invalid_argument& why) {
    throw std::invalid_argument(std::string("weft::http::client: cannot use the proxy for ") +
                                (to.secure() ? "https" : "http") + " (" + why.what() + ')');
  }
}

std::string basic_authorization(const url& of) { return "Basic " + to_base64(of.credentials()); }

}  // namespace detail
}  // namespace weft::http
