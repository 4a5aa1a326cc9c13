// resolve("HOST:PORT"): a host's addresses, as getaddrinfo finds them in the system's sources. IPv6
// and IPv4 alternate, beginning with the address that the system prefers. An IP address gives
// itself, with no look-up.
//
// Errors: std::invalid_argument for text that is neither; io_errc::no_such_host; and
// io_errc::look_up_failed, after which another try may succeed.
// Cancellation: it returns at once, even if the resolver hangs. The call runs on a thread that
// belongs to no runtime, also with options::single_thread, and ends there in its own time. At most
// 64 such calls run at once; others queue.
// Threads: any G or thread, also several at once.
#pragma once

#include <string>
#include <vector>

#include <weft/core/task/task.h>
#include <weft/io/net/address.h>
#include <weft/io/stream/errors.h>

namespace weft {

task<std::vector<address>> resolve(std::string host_and_port);

}  // namespace weft
