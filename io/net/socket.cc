#include <weft/io/net/socket.h>

#include <sys/socket.h>

#include <algorithm>
#include <climits>

#include <weft/io/driver/internal/handles.h>
#include <weft/io/driver/internal/io_system.h>

namespace weft {
namespace {

using detail::handle;
using detail::io_system;

int clamped(std::size_t bytes) { return static_cast<int>(std::min<std::size_t>(bytes, INT_MAX)); }

}  // namespace

address socket_base::local_address() const {
  address local;
  shared()->use_or_throw("local_address of", [&](io_system& system, handle socket) {
    return system.local_address(socket, local);
  });
  return local;
}

void socket_base::set_send_buffer_size(std::size_t bytes) {
  set_option(SOL_SOCKET, SO_SNDBUF, clamped(bytes));
}

void socket_base::set_receive_buffer_size(std::size_t bytes) {
  set_option(SOL_SOCKET, SO_RCVBUF, clamped(bytes));
}

std::size_t socket_base::send_buffer_size() const {
  return static_cast<std::size_t>(option(SOL_SOCKET, SO_SNDBUF));
}

std::size_t socket_base::receive_buffer_size() const {
  return static_cast<std::size_t>(option(SOL_SOCKET, SO_RCVBUF));
}

void socket_base::set_option(int level, int name, int value) {
  shared()->use_or_throw("set an option on", [&](io_system& system, handle socket) {
    return system.set_option(socket, level, name, &value, sizeof value);
  });
}

int socket_base::option(int level, int name) const {
  int value = 0;
  shared()->use_or_throw("get an option of", [&](io_system& system, handle socket) {
    return system.get_option(socket, level, name, value);
  });
  return value;
}

int socket_base::native_handle() const { return detail::native_handle_of(shared()); }

}  // namespace weft
