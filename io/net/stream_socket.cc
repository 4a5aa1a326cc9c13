#include <weft/io/net/stream_socket.h>

#include <sys/socket.h>

#include <cerrno>
#include <utility>

#include <weft/io/driver/internal/io_system.h>
#include <weft/io/net/internal/delivery.h>
#include <weft/io/net/internal/linger.h>

namespace weft {

stream_socket::stream_socket(detail::endpoint_owner connected) noexcept
    : socket_base(std::move(connected)) {
  if (!shared()) return;
  shared()->is_connection = true;
  shared()->forks_before = detail::fork_count();
}

task<> close_and_wait(stream_socket& closed) {
  return detail::close_when_acknowledged(closed.shared(), detail::linger_stall_limit);
}

void stream_socket::shutdown(direction which) {
  const int how = which == direction::read    ? SHUT_RD
                  : which == direction::write ? SHUT_WR
                                              : SHUT_RDWR;
  shared()->use_or_throw("shutdown to", [&](detail::io_system& system, detail::handle socket) {
    // A connection that the peer has reset is as shut as it can be.
    const int outcome = system.shutdown(socket, how);
    if (outcome == 0 && how != SHUT_RD) shared()->write_shut.store(true, std::memory_order_relaxed);
    return outcome == -ENOTCONN ? 0 : outcome;
  });
}

}  // namespace weft
