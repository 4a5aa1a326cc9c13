// tcp_stream: a TCP connection, over IPv4 or IPv6. <weft/io/socket.h> has what it shares with other
// sockets: errors, threads, closing and options.
//
// One G may read while another writes. Several readers, or several writers, are served in turn, and
// a write_all is never interleaved with another. A write to a peer that has gone is an error, never
// SIGPIPE. TCP_NODELAY is on.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include <weft/core/task.h>
#include <weft/io/socket.h>
#include <weft/io/stream_operations.h>
#include <weft/sched/clock.h>

namespace weft {

enum class direction : std::uint8_t { read, write, both };

class tcp_stream : public socket_base {
 public:
  // No connection: like one that was moved from.
  tcp_stream() = default;
  explicit tcp_stream(detail::endpoint_owner connected) noexcept
      : socket_base(std::move(connected)) {}

  // Text that is no address throws std::invalid_argument at the await.
  // Cancellation: the attempt is given up and its socket closed.
  static task<tcp_stream> connect(address remote);
  static task<tcp_stream> connect(std::string_view remote);

  // Gives how many bytes came, at least one, or 0 at the end of the stream. An empty buffer throws
  // std::logic_error.
  // Cancellation: no byte is lost; if some had come, it gives them.
  read_operation read(mutable_buffer into) { return {shared(), into}; }

  // Gives how many bytes the kernel took, which may be fewer than all.
  // Cancellation: nothing was sent; if something was, it gives the count.
  write_operation write(const_buffer bytes) { return {shared(), bytes}; }

  // However it ends, `written` says how far it got.
  // Cancellation: if part was sent, every later write fails with EPIPE, so that none follows half a
  // message.
  write_all_operation write_all(const_buffer bytes) { return {shared(), bytes, nullptr}; }
  write_all_operation write_all(const_buffer bytes, std::size_t& written) {
    return {shared(), bytes, &written};
  }

  // By default, tells the peer that nothing more will be written; reading goes on. It does not wait
  // for writes in progress, which fail.
  void shutdown(direction which = direction::write);

  // Closes it so that the peer sees a reset, and not the end of the stream.
  void reset();

  [[nodiscard]] address peer_address() const { return shared()->name; }

  void set_no_delay(bool on);
  [[nodiscard]] bool no_delay() const;

  // Probes a connection that has been silent for `idle`, and again every `interval`. Both are
  // rounded up to seconds, of which the kernel takes at most 32,767. It is off by default.
  void set_keep_alive(duration idle, duration interval = std::chrono::seconds(15));
};

}  // namespace weft
