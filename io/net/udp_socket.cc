#include <weft/io/net/udp_socket.h>

#include <algorithm>

#include <weft/io/driver/internal/handles.h>
#include <weft/io/driver/internal/io_system.h>

namespace weft {
namespace {

using detail::handle;
using detail::io_system;

bool is_set(const address& any) noexcept { return any.is_v4() || any.is_v6(); }

}  // namespace

detail::datagram_operation::datagram_operation(endpoint_ref on, action wanted, const_buffer bytes,
                                               const address& peer)
    : io_operation(std::move(on), wanted),
      bytes_{const_cast<char*>(bytes.data()), bytes.size()},
      peer_(peer) {}

bool detail::datagram_operation::enlist() {
  message_ = {};
  message_.msg_iov = &bytes_;
  message_.msg_iovlen = 1;
  if (!is_output()) peer_ = {};
  if (!is_output() || is_set(peer_)) {
    message_.msg_name = &peer_;
    message_.msg_namelen = static_cast<socklen_t>(is_output() ? peer_.native_size() : sizeof peer_);
  }
  data = &message_;
  return false;
}

result<datagram> receive_from_operation::finish() {
  if (!succeeded()) return explain("receive on");
  const auto whole = static_cast<std::size_t>(outcome_);
  return result<datagram>(std::in_place,
                          datagram{std::min(whole, bytes_.iov_len), peer_, whole > bytes_.iov_len});
}

result<> send_to_operation::finish() {
  if (succeeded()) return {};
  failure why = explain("send to");
  if (why.is_cancellation() || !is_set(peer_)) return why;
  return detail::io_failure("send to", peer_, outcome_);
}

udp_socket::udp_socket(std::string_view operation, const address& name)
    : socket_base(detail::open_ip_socket(SOCK_DGRAM, operation, name)) {}

udp_socket udp_socket::bind(const address& local) {
  udp_socket made("bind", local);
  made.shared()->use_or_throw(
      "bind", [&](io_system& system, handle socket) { return system.bind(socket, local); });
  made.shared()->name = made.local_address();
  return made;
}

udp_socket udp_socket::connect(const address& remote) {
  udp_socket made("connect to", remote);
  made.shared()->use_or_throw("connect to", [&](io_system& system, handle socket) {
    return system.connect(socket, remote);
  });
  return made;
}

}  // namespace weft
