// getaddrinfo, which blocks and cannot be cancelled, as a task that can.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <weft/core/task/task.h>
#include <weft/io/net/address.h>

namespace weft::detail {

inline constexpr unsigned most_resolver_threads = 64;

// As io_system::look_up.
task<std::vector<address>> ask_resolver(std::string host, std::uint16_t port);

}  // namespace weft::detail
