#include <weft/io/net/unix_socket.h>

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <stdexcept>

#include <weft/io/driver/internal/io_system.h>
#include <weft/io/net/internal/socket_path.h>
#include <weft/sched/time/sleep.h>

namespace weft {
namespace {

using detail::endpoint_ref;
using detail::handle;
using detail::io_system;

constexpr std::size_t longest_path = sizeof(sockaddr_un::sun_path) - 1;

// As io_system takes it.
std::string native_path(std::string_view path) {
  const std::string label = detail::path_label(path);
  if (path.empty() || path.size() > longest_path)
    throw std::invalid_argument(
        fmt::format("weft: a Unix socket's path has 1 to {} bytes, but {} has {}", longest_path,
                    label, path.size()));
  std::string native(path);
  if (native.front() == '@') native.front() = '\0';
  return native;
}

detail::endpoint_owner open_socket(std::string_view operation, std::string_view path) {
  std::string label = detail::path_label(path);
  io_system& system = detail::current_system();
  const int opened = system.open_socket(AF_UNIX, SOCK_STREAM);
  if (opened < 0) detail::io_failure(operation, label, opened).raise();
  return detail::endpoint_owner(endpoint_ref(system, handle{opened}, std::move(label)));
}

}  // namespace

task<unix_stream> unix_stream::connect(std::string path) {
  using namespace std::chrono_literals;
  const std::string native = native_path(path);
  unix_stream made(open_socket("connect to", path));
  // The kernel has no readiness for room in the listener's queue.
  for (std::chrono::milliseconds pause = 1ms;; pause = std::min(2 * pause, 100ms)) {
    const int outcome = made.shared()->use(
        [&](io_system& system, handle socket) { return system.connect_path(socket, native); });
    if (outcome == 0) co_return std::move(made);
    if (outcome != -EAGAIN)
      co_return detail::failing{made.shared()->describe("connect to", outcome)};
    co_await sleep(pause);
  }
}

std::pair<unix_stream, unix_stream> unix_stream::pair() {
  io_system& system = detail::current_system();
  std::array<handle, 2> ends{};
  if (const int outcome = system.open_socket_pair(ends); outcome < 0)
    detail::io_failure("open", "a socket pair", outcome).raise();
  const auto own = [&](handle end) {
    return unix_stream(detail::endpoint_owner(endpoint_ref(system, end, "a socket pair")));
  };
  return {own(ends[0]), own(ends[1])};
}

unix_listener unix_listener::bind(std::string_view path, int backlog) {
  const std::string native = native_path(path);
  unix_listener made(open_socket("bind", path));
  made.shared()->use_or_throw(
      "bind", [&](io_system& system, handle socket) { return system.bind_path(socket, native); });
  if (native.front() != '\0')
    made.path_ = std::make_unique<detail::socket_path>(made.shared()->system, native);
  made.shared()->use_or_throw(
      "bind", [&](io_system& system, handle socket) { return system.listen(socket, backlog); });
  return made;
}

unix_listener::unix_listener() = default;
unix_listener::unix_listener(detail::endpoint_owner bound) : listener(std::move(bound)) {}
unix_listener::unix_listener(unix_listener&&) noexcept = default;
unix_listener::~unix_listener() = default;

// The path goes before the socket, whose handle keeps a simulated system alive.
unix_listener& unix_listener::operator=(unix_listener&& other) noexcept {
  path_ = std::move(other.path_);
  listener::operator=(std::move(other));
  return *this;
}

}  // namespace weft
