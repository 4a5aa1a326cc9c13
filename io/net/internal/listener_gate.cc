#include <weft/io/net/internal/listener_gate.h>

#include <sys/mman.h>
#include <sys/socket.h>

#include <climits>
#include <new>

#include <weft/io/driver/internal/io_system.h>

namespace weft::detail {

listener_gate listener_gate::make() {
  using flag = std::atomic<bool>;
  listener_gate made;
  void* const page =
      mmap(nullptr, sizeof(flag), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (page != MAP_FAILED)
    made.used_by_child_.reset(new (page) flag(false), [](flag* own) { munmap(own, sizeof *own); });
  return made;
}

bool listener_gate::refuse_new_clients(endpoint& listener) const noexcept {
  // Whoever was given the handle may accept on it unseen.
  if (!used_by_child_ || *used_by_child_ || listener.handle_given_out) return false;
  const bool is_tcp = listener.label.empty();
  const int outcome = listener.use([is_tcp](io_system& system, handle socket) {
    // A Unix listener that is shut keeps its queue. A TCP one would drop it.
    if (!is_tcp) return system.shutdown(socket, SHUT_RD);
    // Tied to an interface that does not exist, it matches no new SYN, which so gets a reset. The
    // kernel finds a handshake that has begun by its addresses, and goes on with it. This needs no
    // privilege since Linux 5.7, unlike a filter, and the client need not wait to send again. With
    // SO_REUSEPORT it is still given its part of the SYNs, and leaves them unanswered.
    const int no_interface = INT_MAX;
    return system.set_option(socket, SOL_SOCKET, SO_BINDTOIFINDEX, &no_interface,
                             sizeof no_interface);
  });
  return is_tcp && outcome == 0;
}

}  // namespace weft::detail
