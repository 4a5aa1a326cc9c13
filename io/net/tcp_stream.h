// tcp_stream: a TCP connection, over IPv4 or IPv6. <weft/io/net/stream_socket.h> has reading and
// writing, and <weft/io/net/socket.h> errors, threads, lifetimes, closing and options. TCP_NODELAY
// and keep-alive are on.
#pragma once

#include <chrono>
#include <string_view>

#include <weft/core/internal/misuse.h>
#include <weft/core/task/task.h>
#include <weft/io/net/stream_socket.h>
#include <weft/sched/time/clock.h>

namespace weft {

namespace detail {

inline constexpr std::chrono::seconds keep_alive_period(15);
void set_keep_alive(socket_base& socket, duration idle, duration interval);
// For a listener too, whose connections inherit them.
void set_tcp_defaults(socket_base& socket);

}  // namespace detail

// For a host name, as in RFC 8305.
struct connect_options {
  // How long one address has to itself before the next is tried beside it.
  duration attempt_delay = std::chrono::milliseconds(250);
};

class tcp_stream : public stream_socket {
 public:
  // No connection: like one that was moved from.
  tcp_stream() = default;
  explicit tcp_stream(detail::endpoint_owner connected) noexcept
      : stream_socket(std::move(connected)) {}
  tcp_stream(const tcp_stream&)
      WEFT_MISUSE("a stream has one owner: std::move it, or pass a reference");
  tcp_stream(tcp_stream&&) noexcept = default;
  tcp_stream& operator=(tcp_stream&&) noexcept = default;

  // The text is "HOST:PORT", with an IP address or a name; other text throws std::invalid_argument
  // at the await. A name's addresses are raced, in resolve()'s order, and the first to answer
  // wins. If all fail, the error lists them. <weft/io/net/resolve.h> has the look-up's errors.
  // Cancellation: every attempt is given up and its socket closed.
  static task<tcp_stream> connect(address remote);
  static task<tcp_stream> connect(std::string_view remote, connect_options settings = {});

  // Closes it so that the peer sees a reset, and not the end of the stream.
  void reset();

  [[nodiscard]] address peer_address() const { return shared()->name; }

  void set_no_delay(bool on);
  [[nodiscard]] bool no_delay() const;

  // Probes a connection that has been silent for `idle`, and again every `interval`. Both are 15 s
  // by default. They are rounded up to seconds, and cut to the kernel's most, 32,767. To turn it
  // off, set_option(SOL_SOCKET, SO_KEEPALIVE, 0).
  void set_keep_alive(duration idle, duration interval = detail::keep_alive_period);
};

}  // namespace weft
