// tcp_listener: accepts TCP connections. <weft/io/net/listener.h> has accept() and serve(), and
// <weft/io/net/socket.h> errors, threads, lifetimes, closing and options.
//
//   auto listener = weft::tcp_listener::bind("127.0.0.1:7000");
//   co_await listener.serve(echo);
#pragma once

#include <string_view>
#include <utility>

#include <weft/io/net/listener.h>
#include <weft/io/net/tcp_stream.h>

namespace weft {

struct listen_options {
  // SO_REUSEPORT: lets several listeners, in one process or many, share the address.
  bool reuse_port = false;
  // For "[::]": refuse IPv4 clients.
  bool v6_only = false;
  // Connections that may wait to be accepted; the kernel caps it at net.core.somaxconn.
  int backlog = 65535;
};

class tcp_listener : public listener<tcp_stream> {
 public:
  // Like one that was moved from.
  tcp_listener() = default;

  // Listens at once, inside a runtime or not. With port 0 the kernel picks one: see
  // local_address(). Text that is no IP address and port throws std::invalid_argument.
  static tcp_listener bind(const address& local, listen_options settings = {});
  static tcp_listener bind(std::string_view local, listen_options settings = {}) {
    return bind(address(local), settings);
  }

 private:
  explicit tcp_listener(detail::endpoint_owner bound) : listener(std::move(bound)) {}
};

}  // namespace weft
