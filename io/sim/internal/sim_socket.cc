#include <weft/io/sim/internal/sim_socket.h>

#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <vector>

#include <weft/io/sim/internal/addresses.h>
#include <weft/io/sim/internal/world.h>

namespace weft::detail::simulated {
namespace {

// Linux's defaults and limits, but for a stream's buffers, which there grow as they are used.
constexpr std::uint16_t first_port = 32768, last_port = 60999;
constexpr int stream_buffer = 65536, datagram_buffer = 212992;
constexpr int smallest_buffer = 2304, largest_buffer = 212992 * 2;

bool is_buffer_size(int level, int name) noexcept {
  return level == SOL_SOCKET && (name == SO_SNDBUF || name == SO_RCVBUF);
}

}  // namespace

sim_socket::sim_socket(world& in, host_state& on, int number, int family, int type) noexcept
    : host(on),
      number(number),
      world_(in),
      family_(family),
      type_(type),
      local_(family == AF_UNIX ? address() : wildcard(family == AF_INET6)) {}

int sim_socket::listen(int /*backlog*/) { return -EOPNOTSUPP; }
int sim_socket::connect(const address& /*remote*/) { return -EOPNOTSUPP; }
int sim_socket::shutdown(int /*how*/) { return -ENOTCONN; }

bool sim_socket::covers(const address& target) const noexcept {
  if (!is_wildcard(local_)) return same_host(local_, target);
  if (local_.is_v6() == target.is_v6()) return true;
  return local_.is_v6() && option(IPPROTO_IPV6, IPV6_V6ONLY) == 0;
}

bool sim_socket::is_free(const address& wanted) noexcept {
  local_ = wanted;
  const auto [first, last] = host.ports.equal_range(wanted.port());
  return std::none_of(first, last, [&](const auto& entry) {
    const sim_socket& other = *entry.second;
    const auto both = [&](int name) {
      return option(SOL_SOCKET, name) != 0 && other.option(SOL_SOCKET, name) != 0;
    };
    const bool shared = both(SO_REUSEPORT) || (type_ == SOCK_DGRAM && both(SO_REUSEADDR)) ||
                        (other.is_connected_stream() && option(SOL_SOCKET, SO_REUSEADDR) != 0);
    return other.type_ == type_ && !shared && (other.covers(wanted) || covers(other.local_));
  });
}

int sim_socket::bind(const address& wanted) {
  if (bound_ || wanted.native()->sa_family != family_) return -EINVAL;
  address chosen = unmapped(wanted);
  if (!is_wildcard(chosen) && world_.route(host, chosen) != &host) return -EADDRNOTAVAIL;
  for (int left = last_port - first_port + 1; chosen.port() == 0; --left) {
    if (left == 0) return -EADDRINUSE;
    host.last_port = host.last_port < first_port || host.last_port == last_port
                         ? first_port
                         : static_cast<std::uint16_t>(host.last_port + 1);
    if (!host.ports.contains(host.last_port)) chosen = with_port(chosen, host.last_port);
  }
  if (const address before = local_; !is_free(chosen)) {
    local_ = before;
    return -EADDRINUSE;
  }
  bound_ = true;
  host.ports.emplace(chosen.port(), this);
  return 0;
}

int sim_socket::find_way(address& remote, host_state*& to, address& source) {
  if (!remote.is_v4() && !(remote.is_v6() && family_ == AF_INET6)) return -EAFNOSUPPORT;
  remote = unmapped(remote);
  const bool v6 = remote.is_v6();
  if (is_wildcard(remote)) remote = with_port(loopback(v6), remote.port());
  to = world_.route(host, remote);
  if (to == nullptr) return -ENETUNREACH;
  if (!bound_ && bind(wildcard(family_ == AF_INET6)) < 0) return -EADDRNOTAVAIL;
  const address own = is_loopback(remote) ? loopback(v6) : host_address(host.index, v6);
  source = is_wildcard(local_) ? with_port(own, local_.port()) : local_;
  if (!covers(source) || source.is_v6() != v6) return -ENETUNREACH;
  return is_loopback(source) && to != &host ? -EINVAL : 0;
}

sim_socket* sim_socket::receiver(const world& in, int type, host_state& to, const address& target,
                                 const address& source) {
  std::vector<sim_socket*> found;
  for (auto [each, last] = to.ports.equal_range(target.port()); each != last; ++each) {
    sim_socket& other = *each->second;
    if (other.type_ == type && !other.is_connected_stream() && other.covers(target))
      found.push_back(&other);
  }
  // With SO_REUSEPORT, one sender keeps to one socket.
  return found.empty() ? nullptr : found[dice(in.seed ^ source.port()).below(found.size())];
}

int sim_socket::set_option(int level, int name, const void* value, unsigned size) {
  if ((level == IPPROTO_IP && name == IP_ADD_MEMBERSHIP) ||
      (level == IPPROTO_IPV6 && name == IPV6_ADD_MEMBERSHIP))
    return -EOPNOTSUPP;
  int given = 0;
  std::memcpy(&given, value, std::min<std::size_t>(size, sizeof given));
  if (level == SOL_SOCKET && name == SO_LINGER && size == sizeof(linger)) {
    const auto* const lingering = static_cast<const linger*>(value);
    given = lingering->l_onoff != 0 && lingering->l_linger == 0 ? 1 : 0;
  }
  if (is_buffer_size(level, name))
    given = 2 * std::clamp(given, smallest_buffer / 2, largest_buffer / 2);
  options_[{level, name}] = given;
  network_changed();
  note_change();
  return 0;
}

int sim_socket::get_option(int level, int name, int& value) noexcept {
  if (level == SOL_SOCKET && name == SO_ERROR)
    value = std::exchange(error_, 0);
  else if (level == SOL_SOCKET && (name == SO_TYPE || name == SO_DOMAIN))
    value = name == SO_TYPE ? type_ : family_;
  else
    value = is_buffer_size(level, name) ? static_cast<int>(buffer_size(name)) : option(level, name);
  return 0;
}

int sim_socket::option(int level, int name, int otherwise) const noexcept {
  const auto found = options_.find({level, name});
  return found != options_.end() ? found->second : otherwise;
}

std::size_t sim_socket::buffer_size(int name) const noexcept {
  return static_cast<std::size_t>(
      option(SOL_SOCKET, name, type_ == SOCK_STREAM ? stream_buffer : datagram_buffer));
}

address sim_socket::shown(const address& any) const noexcept {
  return family_ == AF_INET6 ? mapped(any) : any;
}

void sim_socket::close_once() {
  if (std::exchange(closed_, true)) return;
  if (bound_) {
    const auto [first, last] = host.ports.equal_range(local_.port());
    host.ports.erase(std::find_if(first, last, [&](auto& entry) { return entry.second == this; }));
  }
  close();
}

void sim_socket::release() {
  has_handle = false;
  close_once();
}

void sim_socket::sever() {
  close_once();
  if (!has_handle || is_severed()) return;
  severed_at_ = world_.time.now();
  at(severed_at_ + std::chrono::nanoseconds(1), [this] { note_change(); });
}

// Time moves on only when every G waits. By then the cancellation has ended each wait that it can,
// so only a shielded one sees an error.
int sim_socket::severed_outcome() const noexcept {
  return world_.time.now() > severed_at_ ? -ENETDOWN : -EAGAIN;
}

void sim_socket::note_change() { world_.changed.push_back(number); }

void sim_socket::at(time_point due, std::function<void()> event) {
  world_.time.at(due, [&in = world_, id = number, event = std::move(event)] {
    if (!in.sockets.contains(id)) return;
    event();
    in.collect(id);
  });
}

}  // namespace weft::detail::simulated
