#include <weft/io/sim/internal/addresses.h>

#include <netinet/in.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace weft::detail::simulated {
namespace {

// In IPv6's form.
using octets = std::array<std::uint8_t, 16>;
constexpr octets v4_zero{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
constexpr std::size_t v4_at = 12;

octets octets_of(const address& any) noexcept {
  const auto* const native = reinterpret_cast<const char*>(any.native());
  octets found = v4_zero;
  if (any.is_v6())
    std::memcpy(found.data(), native + offsetof(sockaddr_in6, sin6_addr), found.size());
  else
    std::memcpy(&found[v4_at], native + offsetof(sockaddr_in, sin_addr), found.size() - v4_at);
  return found;
}

address make(const octets& host, std::uint16_t port, bool v6) noexcept {
  if (v6) {
    sockaddr_in6 native{.sin6_family = AF_INET6, .sin6_port = htons(port)};
    std::memcpy(&native.sin6_addr, host.data(), host.size());
    return {reinterpret_cast<const sockaddr*>(&native), sizeof native};
  }
  sockaddr_in native{.sin_family = AF_INET, .sin_port = htons(port)};
  std::memcpy(&native.sin_addr, &host[v4_at], host.size() - v4_at);
  return {reinterpret_cast<const sockaddr*>(&native), sizeof native};
}

}  // namespace

address with_port(const address& any, std::uint16_t port) noexcept {
  return make(octets_of(any), port, any.is_v6());
}

address wildcard(bool v6) noexcept { return make({}, 0, v6); }

address loopback(bool v6) noexcept {
  octets host{};
  host[v4_at] = v6 ? 0 : 127;
  host.back() = 1;
  return make(host, 0, v6);
}

address host_address(std::size_t index, bool v6) noexcept {
  octets host{0xfd};
  host[v4_at] = v6 ? 0 : 10;
  host[14] = static_cast<std::uint8_t>((index + 1) >> 8U);
  host[15] = static_cast<std::uint8_t>(index + 1);
  return make(host, 0, v6);
}

std::size_t host_index(const address& any) noexcept {
  const octets host = octets_of(any);
  const std::size_t index = std::size_t{host[14]} * 256 + host[15] - 1;
  return same_host(any, host_address(index, any.is_v6())) ? index : most_hosts;
}

bool same_host(const address& a, const address& b) noexcept { return octets_of(a) == octets_of(b); }

bool is_wildcard(const address& any) noexcept { return same_host(any, wildcard(any.is_v6())); }

bool is_loopback(const address& any) noexcept {
  return any.is_v6() ? same_host(any, loopback(true)) : octets_of(any)[v4_at] == 127;
}

address mapped(const address& any) noexcept {
  return any.is_v4() ? make(octets_of(any), any.port(), true) : any;
}

address unmapped(const address& any) noexcept {
  const octets host = octets_of(any);
  const bool is_mapped = std::equal(host.begin(), host.begin() + v4_at, v4_zero.begin());
  return any.is_v6() && is_mapped ? make(host, any.port(), false) : any;
}

}  // namespace weft::detail::simulated
