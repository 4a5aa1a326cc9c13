// tcp_listener: accepts TCP connections. <weft/io/socket.h> has what it shares with other sockets:
// errors, threads, closing and options.
//
//   auto listener = weft::tcp_listener::bind("127.0.0.1:7000");
//   co_await listener.serve(echo);
#pragma once

#include <concepts>
#include <functional>
#include <string_view>
#include <utility>

#include <weft/core/task.h>
#include <weft/io/socket.h>
#include <weft/io/tcp_stream.h>

namespace weft {

struct listen_options {
  // SO_REUSEPORT: lets several listeners, in one process or many, share the address.
  bool reuse_port = false;
  // For "[::]": refuse IPv4 clients.
  bool v6_only = false;
  // Connections that may wait to be accepted; the kernel caps it at net.core.somaxconn.
  int backlog = 65535;
};

class [[nodiscard]] accept_operation final : public detail::io_operation {
 public:
  explicit accept_operation(detail::endpoint_ref on);
  result<tcp_stream> finish();

 private:
  bool enlist() override;
  bool progress(int outcome) noexcept override;

  address peer_;
};

template <class Handler>
concept connection_handler =
    std::invocable<Handler&, tcp_stream> && awaitable<std::invoke_result_t<Handler&, tcp_stream>>;

class tcp_listener : public socket_base {
 public:
  // Like one that was moved from.
  tcp_listener() = default;

  // Listens at once, inside a runtime or not. With port 0 the kernel picks one: see
  // local_address(). Text that is no address throws std::invalid_argument.
  static tcp_listener bind(const address& local, listen_options settings = {});
  static tcp_listener bind(std::string_view local, listen_options settings = {}) {
    return bind(address(local), settings);
  }

  // Cancellation: no connection is lost; if one had come, it gives it.
  accept_operation accept() { return accept_operation(shared()); }

  // Runs `handler(tcp_stream)` as a G for each connection, several at once, until it is cancelled.
  // A handler's error goes to options::on_error, and the rest go on. When descriptors or memory run
  // out it reports that once, and tries again at growing intervals of up to a second. After close()
  // it waits for the handlers and returns.
  // Cancellation: it stops accepting, cancels the handlers and waits for them.
  template <connection_handler Handler>
  task<> serve(Handler handler) {
    return own_and_serve(shared(), std::move(handler));
  }

 private:
  using erased_handler = std::function<task<>(tcp_stream)>;

  explicit tcp_listener(detail::endpoint_owner bound) noexcept : socket_base(std::move(bound)) {}

  template <connection_handler Handler>
  static task<> own_and_serve(detail::endpoint_ref on, Handler handler) {
    const erased_handler erased = [&handler](tcp_stream peer) -> task<> {
      co_await std::invoke(handler, std::move(peer));
    };
    co_await serve_each(std::move(on), erased);
  }
  static task<> serve_each(detail::endpoint_ref on, const erased_handler& handler);
};

}  // namespace weft
