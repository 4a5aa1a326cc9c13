#include <weft/io/tcp_listener.h>

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <chrono>

#include <weft/core/attempt.h>
#include <weft/io/internal/io_system.h>
#include <weft/sched/internal/error_sink.h>
#include <weft/sched/internal/scheduler.h>
#include <weft/sched/scope.h>
#include <weft/sched/sleep.h>

namespace weft {
namespace {

using detail::handle;
using detail::io_system;

// These belong to a connection that failed while it was queued, and not to the listener.
bool is_peers_fault(int outcome) noexcept {
  switch (-outcome) {
    case ECONNABORTED:
    case EPROTO:
    case ENOPROTOOPT:
    case ETIMEDOUT:
    case ENETDOWN:
    case ENONET:
    case EHOSTDOWN:
    case EHOSTUNREACH:
    case ENETUNREACH: return true;
    default: return false;
  }
}

bool is_shortage(std::error_code error) noexcept {
  return error == std::errc::too_many_files_open ||
         error == std::errc::too_many_files_open_in_system || error == std::errc::no_buffer_space ||
         error == std::errc::not_enough_memory;
}

void report(const std::string& context, const std::exception_ptr& error) {
  detail::scheduler::current("serve").errors()->report(context, error);
}

task<> handle_one(const std::function<task<>(tcp_stream)>& handler, tcp_stream peer) {
  const address from = peer.peer_address();
  const result<> handled = co_await attempt(handler(std::move(peer)));
  if (!handled) report("the handler for " + from.to_string() + " failed", handled.exception());
}

}  // namespace

accept_operation::accept_operation(detail::endpoint_ref on)
    : io_operation(std::move(on), action::accept) {}

// Going through the poller would take in only one connection each time that a busy P polls.
bool accept_operation::enlist() {
  data = &peer_;
  size = sizeof peer_;
  outcome_ = on_->use([&](io_system& system, handle /*socket*/) { return system.attempt(*this); });
  expect_wait = true;
  return outcome_ != -EAGAIN && !is_peers_fault(outcome_);
}

bool accept_operation::progress(int outcome) noexcept { return is_peers_fault(outcome); }

result<tcp_stream> accept_operation::finish() {
  if (!succeeded()) return explain("accept on");
  const detail::endpoint_ref accepted(on_->system, handle{outcome_}, peer_);
  return result<tcp_stream>(std::in_place, detail::endpoint_owner(accepted));
}

tcp_listener tcp_listener::bind(const address& local, listen_options settings) {
  io_system& system = detail::current_system();
  const int opened = system.open_socket(local.native()->sa_family, SOCK_STREAM);
  if (opened < 0) detail::io_failure("bind", local, opened).raise();
  tcp_listener made{detail::endpoint_owner({system, handle{opened}, local})};

  made.set_option(SOL_SOCKET, SO_REUSEADDR, 1);
  // Accepted sockets inherit it.
  made.set_option(IPPROTO_TCP, TCP_NODELAY, 1);
  if (settings.reuse_port) made.set_option(SOL_SOCKET, SO_REUSEPORT, 1);
  if (local.is_v6()) made.set_option(IPPROTO_IPV6, IPV6_V6ONLY, settings.v6_only ? 1 : 0);
  made.shared()->use_or_throw("bind", [&](io_system& on, handle socket) {
    const int outcome = on.bind(socket, local);
    return outcome < 0 ? outcome : on.listen(socket, settings.backlog);
  });
  made.shared()->name = made.local_address();
  return made;
}

task<> tcp_listener::serve_each(detail::endpoint_ref on, const erased_handler& handler) {
  using namespace std::chrono_literals;
  on->use_or_throw("serve on", [](io_system& /*system*/, handle /*socket*/) { return 0; });
  co_await with_scope([&](scope& connections) -> task<> {
    for (std::chrono::milliseconds pause = 0ms;;) {
      result<tcp_stream> peer = co_await attempt(accept_operation(on));
      if (peer) {
        pause = 0ms;
        connections.go([&handler, peer = std::move(peer).value()]() mutable {
          return handle_one(handler, std::move(peer));
        });
      } else if (is_shortage(peer.error())) {
        if (pause == 0ms) report("serve is pausing", peer.exception());
        pause = std::clamp(pause * 2, 5ms, 1000ms);
        co_await sleep(pause);
      } else if (peer.error() == std::errc::bad_file_descriptor) {
        co_return;
      } else {
        peer.failure().raise();
      }
    }
  });
}

}  // namespace weft
