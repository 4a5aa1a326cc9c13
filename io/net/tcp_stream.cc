#include <weft/io/net/tcp_stream.h>

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>

#include <weft/io/driver/internal/io_system.h>

namespace weft {
namespace {

using detail::handle;
using detail::io_system;

// Gives 0, or the negated errno with which the connection failed.
class connection_wait final : public detail::io_operation {
 public:
  explicit connection_wait(detail::endpoint_ref on)
      : io_operation(std::move(on), action::writable) {}

  result<int> finish() {
    if (succeeded()) {
      outcome_ = on_->use([](io_system& system, handle socket) {
        int error = 0;
        const int outcome = system.get_option(socket, SOL_SOCKET, SO_ERROR, error);
        return outcome < 0 ? outcome : -error;
      });
    }
    if (was_cancelled() || outcome_ == -ECANCELED) return failure::cancellation();
    return result<int>(std::in_place, outcome_);
  }

 private:
  bool enlist() override { return false; }
};

int whole_seconds(duration length) {
  const auto seconds = std::chrono::ceil<std::chrono::seconds>(length.length()).count();
  constexpr long kernel_limit = 32767;
  return static_cast<int>(std::clamp<long>(seconds, 1, kernel_limit));
}

}  // namespace

void detail::set_keep_alive(socket_base& socket, duration idle, duration interval) {
  socket.set_option(IPPROTO_TCP, TCP_KEEPIDLE, whole_seconds(idle));
  socket.set_option(IPPROTO_TCP, TCP_KEEPINTVL, whole_seconds(interval));
  socket.set_option(SOL_SOCKET, SO_KEEPALIVE, 1);
}

void detail::set_tcp_defaults(socket_base& socket) {
  socket.set_option(IPPROTO_TCP, TCP_NODELAY, 1);
  set_keep_alive(socket, keep_alive_period, keep_alive_period);
}

task<tcp_stream> tcp_stream::connect(address remote) {
  io_system& system = detail::current_system();
  const int opened = system.open_socket(remote.native()->sa_family, SOCK_STREAM);
  if (opened < 0) co_return detail::failing{detail::io_failure("connect to", remote, opened)};
  const detail::endpoint_ref shared(system, handle{opened}, remote);
  tcp_stream made{detail::endpoint_owner(shared)};
  detail::set_tcp_defaults(made);

  int outcome = system.connect(handle{opened}, remote);
  if (outcome == -EINPROGRESS) outcome = co_await connection_wait(shared);
  // With nobody listening, a socket can be given the very port that it asks for, and meet itself.
  if (outcome == 0 && made.local_address() == remote) outcome = -ECONNREFUSED;
  if (outcome < 0) co_return detail::failing{shared->describe("connect to", outcome)};
  co_return std::move(made);
}

void tcp_stream::reset() {
  shared()->use_or_throw("reset", [](io_system& system, handle socket) {
    const linger at_once{1, 0};
    return system.set_option(socket, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
  });
  shared()->abandon_output();
  close();
}

void tcp_stream::set_no_delay(bool on) { set_option(IPPROTO_TCP, TCP_NODELAY, on ? 1 : 0); }

bool tcp_stream::no_delay() const { return option(IPPROTO_TCP, TCP_NODELAY) != 0; }

void tcp_stream::set_keep_alive(duration idle, duration interval) {
  detail::set_keep_alive(*this, idle, interval);
}

}  // namespace weft
