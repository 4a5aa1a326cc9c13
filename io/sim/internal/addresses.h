// What the simulated network needs to know of addresses. Inside it, an IPv4 address is never held
// in its IPv6 form.
#pragma once

#include <cstddef>
#include <cstdint>

#include <weft/io/net/address.h>

namespace weft::detail::simulated {

address with_port(const address& any, std::uint16_t port) noexcept;
address wildcard(bool v6) noexcept;
address loopback(bool v6) noexcept;
// That of the host with this index.
address host_address(std::size_t index, bool v6) noexcept;
// The index of the host that would have it, or one that no host has.
std::size_t host_index(const address& any) noexcept;

bool same_host(const address& a, const address& b) noexcept;
bool is_wildcard(const address& any) noexcept;
bool is_loopback(const address& any) noexcept;

// From 1.2.3.4 to ::ffff:1.2.3.4, and back. Other addresses stay as they are.
address mapped(const address& any) noexcept;
address unmapped(const address& any) noexcept;

inline constexpr std::size_t most_hosts = 65534;

}  // namespace weft::detail::simulated
