#include <weft/io/stream_socket.h>

#include <sys/socket.h>

#include <cerrno>

#include <weft/io/internal/io_system.h>

namespace weft {

void stream_socket::shutdown(direction which) {
  const int how = which == direction::read    ? SHUT_RD
                  : which == direction::write ? SHUT_WR
                                              : SHUT_RDWR;
  shared()->use_or_throw("shutdown to", [&](detail::io_system& system, detail::handle socket) {
    // A connection that the peer has reset is as shut as it can be.
    const int outcome = system.shutdown(socket, how);
    return outcome == -ENOTCONN ? 0 : outcome;
  });
}

}  // namespace weft
