#include <weft/io/sim/internal/sim_system.h>

#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <filesystem>

#include <weft/io/sim/internal/addresses.h>
#include <weft/io/sim/internal/datagram_socket.h>
#include <weft/io/sim/internal/signal_socket.h>
#include <weft/io/sim/internal/stream_socket.h>
#include <weft/sched/time/sleep.h>

namespace weft::detail::simulated {

namespace {

// One spelling for each path, although there is no such file.
std::string canonical_path(std::string_view path) {
  if (path.starts_with('\0')) return std::string(path);
  std::error_code ignored;
  return (std::filesystem::current_path(ignored) / path).lexically_normal();
}

}  // namespace

std::string canonical_name(std::string_view name) {
  std::string lower(name.substr(0, name.size() - (name.ends_with('.') ? 1 : 0)));
  for (char& each : lower)
    if (each >= 'A' && each <= 'Z') each = static_cast<char>(each - 'A' + 'a');
  return lower;
}

void sim_system::run_ender::operator()(sim_system* system) const noexcept {
  // These may own sockets.
  for (host_state& each : system->state.hosts) each.main = nullptr;
  system->state.time.clear();
  system->ended_ = true;
  if (system->handles_ == 0) delete system;
}

host_state& sim_system::callers_host() noexcept {
  const residence* const caller = state.caller();
  return caller != nullptr ? caller->host : state.hosts.front();
}

int sim_system::hand_out(sim_socket& opened) {
  opened.has_handle = true;
  ++handles_;
  if (const residence* const caller = state.caller(); caller != nullptr && !caller->is_current())
    opened.sever();
  return opened.number;
}

template <std::derived_from<sim_socket> Socket, std::invocable<Socket&> Call>
int sim_system::use(handle socket, Call call, int if_severed) noexcept {
  if (ended_) return -ENETDOWN;
  // On one host, what was sent has arrived by the next call.
  state.time.run_due();
  auto* const found = state.find<Socket>(static_cast<int>(socket));
  if (found == nullptr) return -EBADF;
  return found->is_severed() ? if_severed : call(*found);
}

int sim_system::open_socket(int family, int type) noexcept {
  if (family != AF_INET && family != AF_INET6 && family != AF_UNIX) return -EAFNOSUPPORT;
  if (type == SOCK_STREAM) return hand_out(state.open<stream_socket>(callers_host(), family));
  if (type != SOCK_DGRAM || family == AF_UNIX) return -ESOCKTNOSUPPORT;
  return hand_out(state.open<datagram_socket>(callers_host(), family));
}

int sim_system::bind(handle socket, const address& local) noexcept {
  return use(socket, [&](sim_socket& on) { return on.bind(local); });
}

int sim_system::listen(handle socket, int backlog) noexcept {
  return use(socket, [&](sim_socket& on) { return on.listen(backlog); });
}

int sim_system::connect(handle socket, const address& remote) noexcept {
  return use(socket, [&](sim_socket& on) { return on.connect(remote); });
}

int sim_system::shutdown(handle socket, int how) noexcept {
  return use(socket, [&](sim_socket& on) { return on.shutdown(how); });
}

int sim_system::set_option(handle socket, int level, int name, const void* value,
                           unsigned size) noexcept {
  return use(socket, [&](sim_socket& on) { return on.set_option(level, name, value, size); });
}

int sim_system::get_option(handle socket, int level, int name, int& value) noexcept {
  return use(socket, [&](sim_socket& on) { return on.get_option(level, name, value); });
}

int sim_system::local_address(handle socket, address& local) noexcept {
  const sim_socket* const found = state.find(static_cast<int>(socket));
  if (found == nullptr) return -EBADF;
  local = found->local_address();
  return 0;
}

int sim_system::unacknowledged(handle socket) noexcept {
  return use<stream_socket>(socket, [](const stream_socket& on) { return on.unacknowledged(); });
}

int sim_system::unsent(handle socket) noexcept {
  return use<stream_socket>(socket, [](const stream_socket& on) { return on.unsent(); });
}

int sim_system::time_since_input(handle socket) noexcept {
  return use<stream_socket>(socket, [&](const stream_socket& on) {
    const auto since = (state.time.now() - on.input_at()) / std::chrono::milliseconds(1);
    return static_cast<int>(std::min<std::int64_t>(since, INT_MAX));
  });
}

bool sim_system::is_connected(handle socket) noexcept {
  return use<stream_socket>(socket, [](const stream_socket& on) { return on.is_open() ? 1 : 0; }) >
         0;
}

void sim_system::close(handle any) noexcept {
  if (!ended_) {
    state.time.run_due();
    state.find(static_cast<int>(any))->release();
    state.collect(static_cast<int>(any));
  }
  if (--handles_ == 0 && ended_) delete this;
}

int sim_system::bind_path(handle socket, std::string_view path) noexcept {
  return use<stream_socket>(socket,
                            [&](stream_socket& on) { return on.bind_path(canonical_path(path)); });
}

int sim_system::connect_path(handle socket, std::string_view path) noexcept {
  return use<stream_socket>(
      socket, [&](stream_socket& on) { return on.connect_path(canonical_path(path)); });
}

int sim_system::remove_path(const std::string& path) noexcept {
  return callers_host().paths.erase(canonical_path(path)) != 0 ? 0 : -ENOENT;
}

int sim_system::open_socket_pair(std::array<handle, 2>& ends) noexcept {
  auto& first = state.open<stream_socket>(callers_host(), AF_UNIX);
  auto& second = state.open<stream_socket>(callers_host(), AF_UNIX);
  first.join(second);
  ends = {handle{hand_out(first)}, handle{hand_out(second)}};
  return 0;
}

int sim_system::open_pipe(std::array<handle, 2>& ends) noexcept { return open_socket_pair(ends); }

int sim_system::open_signals(std::uint64_t mask) noexcept {
  auto& opened = state.open<signal_socket>(callers_host(), AF_UNIX);
  opened.mask = mask;
  return hand_out(opened);
}

void sim_system::stop_signals(handle subscription) noexcept {
  if (auto* const found = state.find<signal_socket>(static_cast<int>(subscription)))
    found->mask = 0;
}

task<std::vector<address>> sim_system::look_up(std::string host, std::uint16_t port) {
  co_await sleep(state.chance.up_to(std::chrono::milliseconds(1)));
  const std::string name = canonical_name(host);
  std::vector<address> found;
  for (const bool v6 : {true, false}) {
    if (name == "localhost") found.push_back(with_port(loopback(v6), port));
    for (const host_state& each : state.hosts)
      if (std::ranges::count(each.names, name) != 0)
        found.push_back(with_port(host_address(each.index, v6), port));
  }
  co_return found;
}

int sim_system::attempt(request& wanted) noexcept {
  if (const sim_socket* const found = state.find(static_cast<int>(wanted.target));
      !ended_ && found != nullptr && found->is_severed())
    return found->severed_outcome();
  const int outcome = use(wanted.target, [&](sim_socket& on) { return on.attempt(wanted); });
  return wanted.what == request::action::accept && outcome >= 0 ? hand_out(*state.find(outcome))
                                                                : outcome;
}

}  // namespace weft::detail::simulated
