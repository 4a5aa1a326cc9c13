#include <weft/io/net/address.h>

#include <arpa/inet.h>
#include <fmt/format.h>
#include <net/if.h>
#include <netinet/in.h>

#include <cstring>
#include <ostream>
#include <stdexcept>
#include <type_traits>

#include <weft/io/driver/internal/settings_text.h>
#include <weft/io/net/internal/host_name.h>

namespace weft {
namespace {

using detail::refuse_address;

template <class Native>
  requires std::is_trivially_copyable_v<Native>
Native copy_of(const address& from) {
  Native native;
  std::memcpy(&native, from.native(), sizeof native);
  return native;
}

sockaddr_in6 parse_v6(std::string_view text, std::string_view host) {
  sockaddr_in6 native{.sin6_family = AF_INET6};
  const std::size_t percent = host.find('%');
  if (inet_pton(AF_INET6, std::string(host.substr(0, percent)).c_str(), &native.sin6_addr) != 1)
    refuse_address(text, "what is in the brackets is no IPv6 address");
  if (percent != std::string_view::npos) {
    const std::string zone(host.substr(percent + 1));
    const auto number = detail::parse_number<std::uint32_t>(zone);
    native.sin6_scope_id = number ? *number : if_nametoindex(zone.c_str());
    if (native.sin6_scope_id == 0) refuse_address(text, "there is no such interface");
  }
  return native;
}

}  // namespace

void detail::refuse_address(std::string_view text, std::string_view why) {
  constexpr std::size_t shown = 80;
  throw std::invalid_argument(
      fmt::format("weft: bad address {:?}: {}", text.substr(0, shown), why));
}

std::uint16_t detail::port_after(std::size_t colon, std::string_view text) {
  if (const auto port = parse_number<std::uint16_t>(text.substr(colon + 1))) return *port;
  refuse_address(text, "the port must be a number from 0 to 65535");
}

address::address(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos || text.ends_with(']'))
    refuse_address(text, "it has no port; write HOST:PORT");
  if (text.find('\0') != std::string_view::npos) refuse_address(text, "it holds a NUL");
  const std::uint16_t port = detail::port_after(colon, text);

  const std::string_view host = text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) {
    sockaddr_in6 native = parse_v6(text, host.substr(1, host.size() - 2));
    native.sin6_port = htons(port);
    std::memcpy(bytes_.data(), &native, sizeof native);
    return;
  }
  if (host.empty())
    refuse_address(text, "it has no host; use 127.0.0.1, or 0.0.0.0 for every interface");
  if (host.find(':') != std::string_view::npos)
    refuse_address(text, "an IPv6 address goes in brackets, as in [::1]:80");
  sockaddr_in native{.sin_family = AF_INET, .sin_port = htons(port)};
  if (inet_pton(AF_INET, std::string(host).c_str(), &native.sin_addr) != 1)
    refuse_address(text, "the host is no IP address");
  std::memcpy(bytes_.data(), &native, sizeof native);
}

address::address(const sockaddr* native, std::size_t size) noexcept {
  if (size >= sizeof(sockaddr_in) && native->sa_family == AF_INET)
    std::memcpy(bytes_.data(), native, offsetof(sockaddr_in, sin_zero));
  else if (size >= sizeof(sockaddr_in6) && native->sa_family == AF_INET6)
    std::memcpy(bytes_.data(), native, sizeof(sockaddr_in6));
}

bool address::is_v4() const noexcept { return copy_of<sa_family_t>(*this) == AF_INET; }

bool address::is_v6() const noexcept { return copy_of<sa_family_t>(*this) == AF_INET6; }

std::string address::host() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (is_v4()) {
    const auto native = copy_of<sockaddr_in>(*this);
    inet_ntop(AF_INET, &native.sin_addr, text.data(), text.size());
  } else if (is_v6()) {
    const auto native = copy_of<sockaddr_in6>(*this);
    inet_ntop(AF_INET6, &native.sin6_addr, text.data(), text.size());
    if (native.sin6_scope_id != 0) return fmt::format("{}%{}", text.data(), native.sin6_scope_id);
  }
  return text.data();
}

// It is in the same place in both families.
std::uint16_t address::port() const noexcept { return ntohs(copy_of<sockaddr_in>(*this).sin_port); }

std::string address::to_string() const {
  if (is_v6()) return fmt::format("[{}]:{}", host(), port());
  return is_v4() ? fmt::format("{}:{}", host(), port()) : "(no address)";
}

std::size_t address::native_size() const noexcept {
  return is_v6() ? sizeof(sockaddr_in6) : sizeof(sockaddr_in);
}

std::ostream& operator<<(std::ostream& out, const address& shown) {
  return out << shown.to_string();
}

}  // namespace weft
