// getaddrinfo, which blocks and cannot be cancelled, as a task that can.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include <weft/core/task.h>
#include <weft/io/address.h>

namespace weft::detail {

inline constexpr unsigned most_resolver_threads = 64;

// As io_system::look_up.
task<std::vector<address>> ask_resolver(std::string host, std::uint16_t port, int family);

// For tests: what later look-ups call, on a resolver thread, in place of getaddrinfo. An empty
// function restores that.
using resolver = std::function<std::vector<address>(const std::string&, std::uint16_t, int)>;
void set_resolver(resolver replacement);

}  // namespace weft::detail
