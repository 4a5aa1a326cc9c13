#include <weft/io/net/tcp_listener.h>

#include <netinet/in.h>
#include <sys/socket.h>

#include <weft/io/driver/internal/handles.h>
#include <weft/io/driver/internal/io_system.h>

namespace weft {

using detail::handle;
using detail::io_system;

tcp_listener tcp_listener::bind(const address& local, listen_options settings) {
  tcp_listener made(detail::open_ip_socket(SOCK_STREAM, "bind", local));
  made.set_option(SOL_SOCKET, SO_REUSEADDR, 1);
  detail::set_tcp_defaults(made);
  if (settings.reuse_port) made.set_option(SOL_SOCKET, SO_REUSEPORT, 1);
  if (local.is_v6()) made.set_option(IPPROTO_IPV6, IPV6_V6ONLY, settings.v6_only ? 1 : 0);
  made.shared()->use_or_throw("bind", [&](io_system& on, handle socket) {
    const int outcome = on.bind(socket, local);
    return outcome < 0 ? outcome : on.listen(socket, settings.backlog);
  });
  made.shared()->name = made.local_address();
  return made;
}

}  // namespace weft
