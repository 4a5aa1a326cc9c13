// udp_socket: datagrams over IPv4 or IPv6. <weft/io/net/socket.h> has errors, threads, lifetimes,
// closing and options.
//
//   auto socket = weft::udp_socket::bind("127.0.0.1:5353");
//   weft::datagram got = co_await socket.receive_from(buffer);
//   co_await socket.send_to(std::span(buffer).first(got.size), got.from);
//
// Cancellation: a datagram is sent or received whole, and its result returned, or not at all.
#pragma once

#include <sys/socket.h>
#include <sys/uio.h>

#include <cstddef>
#include <string_view>
#include <utility>

#include <weft/io/driver/readiness.h>
#include <weft/io/net/socket.h>
#include <weft/io/stream/buffer.h>

namespace weft {

struct datagram {
  std::size_t size;  // in the buffer; a datagram may be empty
  address from;
  bool truncated;  // it did not fit, and the rest is gone
};

namespace detail {

class datagram_operation : public io_operation {
 protected:
  datagram_operation(endpoint_ref on, action wanted, const_buffer bytes, const address& peer);
  datagram_operation(datagram_operation&&) noexcept = default;
  ~datagram_operation() = default;

  iovec bytes_;
  address peer_;

 private:
  bool enlist() final;
  msghdr message_{};
};

}  // namespace detail

class [[nodiscard("it must be awaited")]] receive_from_operation final
    : public detail::datagram_operation {
 public:
  receive_from_operation(detail::endpoint_ref on, mutable_buffer into)
      : datagram_operation(std::move(on), action::receive_message, into, {}) {}
  result<datagram> finish();
};

class [[nodiscard("it must be awaited")]] send_to_operation final
    : public detail::datagram_operation {
 public:
  send_to_operation(detail::endpoint_ref on, const_buffer bytes, const address& to)
      : datagram_operation(std::move(on), action::send_message, bytes, to) {}
  result<> finish();
};

class udp_socket : public socket_base {
 public:
  // Like one that was moved from.
  udp_socket() = default;

  // With port 0 the kernel picks one. Text that is no IP address and port throws
  // std::invalid_argument; resolve() looks names up.
  static udp_socket bind(const address& local);
  static udp_socket bind(std::string_view local) { return bind(address(local)); }

  // One that talks to `remote` alone. If nobody is there, a later call fails with ECONNREFUSED.
  static udp_socket connect(const address& remote);
  static udp_socket connect(std::string_view remote) { return connect(address(remote)); }

  // More than a datagram holds (65,507 bytes over IPv4) is EMSGSIZE.
  send_to_operation send_to(const_buffer bytes, const address& to) { return {shared(), bytes, to}; }
  // To the address that it is connected to.
  send_to_operation send(const_buffer bytes) { return {shared(), bytes, address()}; }

  receive_from_operation receive_from(mutable_buffer into) { return {shared(), into}; }

  // Ends when a datagram or an error is waiting. select() takes it.
  ready_operation readable() { return ready_operation::to_read(shared()); }

 private:
  udp_socket(std::string_view operation, const address& name);
};

}  // namespace weft
