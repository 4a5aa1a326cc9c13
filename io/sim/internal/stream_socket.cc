// The calls on a stream socket. stream_wire.cc has what passes between two of them.
#include <weft/io/sim/internal/stream_socket.h>

#include <sys/socket.h>

#include <algorithm>
#include <cerrno>

#include <weft/io/sim/internal/world.h>

namespace weft::detail::simulated {

void stream_socket::byte_queue::drop(std::size_t count) noexcept {
  taken += count;
  if (taken >= size()) bytes.erase(0, std::exchange(taken, 0));
}

stream_socket::stream_socket(world& in, host_state& on, int number, int family) noexcept
    : sim_socket(in, on, number, family, SOCK_STREAM) {}

int stream_socket::listen(int backlog) {
  if (state_ != phase::fresh && state_ != phase::listening) return -EINVAL;
  constexpr int somaxconn = 4096;
  state_ = phase::listening;
  backlog_ = static_cast<std::size_t>(backlog < 0 ? somaxconn : std::min(backlog, somaxconn));
  return 0;
}

int stream_socket::connect(const address& remote) {
  if (state_ != phase::fresh) return state_ == phase::connecting ? -EALREADY : -EISCONN;
  remote_ = remote;
  host_state* to = nullptr;
  address source;
  if (const int refused = find_way(remote_, to, source)) return refused;
  local_ = source;
  peer_host_ = to;
  state_ = phase::connecting;
  transmit(segment::kind::connect);
  return -EINPROGRESS;
}

int stream_socket::bind_path(std::string_view path) {
  if (!host.paths.emplace(path, number).second) return -EADDRINUSE;
  path_ = path;
  return 0;
}

int stream_socket::connect_path(std::string_view path) {
  const auto found = host.paths.find(path);
  if (found == host.paths.end()) return path.starts_with('\0') ? -ECONNREFUSED : -ENOENT;
  auto* const listener = world_.find<stream_socket>(found->second);
  if (listener == nullptr || listener->state_ != phase::listening) return -ECONNREFUSED;
  if (listener->unaccepted_.size() > listener->backlog_) return -EAGAIN;
  join(listener->make_accepted());
  return 0;
}

void stream_socket::join(stream_socket& other) noexcept {
  state_ = other.state_ = phase::open;
  peer_host_ = other.peer_host_ = &host;
  peer_ = other.number;
  other.peer_ = number;
}

int stream_socket::shutdown(int how) {
  if (state_ != phase::open) return -ENOTCONN;
  read_shut_ = read_shut_ || how != SHUT_WR;
  if (how != SHUT_RD) end_writing();
  note_change();
  return 0;
}

void stream_socket::end_writing() {
  if (!std::exchange(write_shut_, true)) ++unacknowledged_;
  pump();
}

void stream_socket::close() {
  if (path_.starts_with('\0')) host.paths.erase(path_);
  for (const int waiting : std::exchange(unaccepted_, {})) {
    if (auto* const each = world_.find<stream_socket>(waiting)) {
      each->abort();
      each->release();
      world_.collect(waiting);
    }
  }
  if (state_ != phase::open) {
    if (state_ == phase::connecting) wire_.clear();
    state_ = phase::over;
  } else if (inbox_.size() != 0 || option(SOL_SOCKET, SO_LINGER) != 0) {
    abort();
  } else {
    end_writing();
  }
}

int stream_socket::attempt(request& wanted) {
  switch (wanted.what) {
    case request::action::accept: return accept(wanted);
    case request::action::readable: return is_readable() ? 0 : -EAGAIN;
    case request::action::writable:
      return is_writable() && (write_shut_ || has_much_room()) ? 0 : -EAGAIN;
    default: break;
  }
  const request_buffers buffers(wanted);
  return wanted.is_output() ? write(buffers) : read(buffers);
}

bool stream_socket::is_readable() const noexcept {
  if (state_ == phase::listening) return !unaccepted_.empty();
  return state_ == phase::over || inbox_.size() != 0 || got_end_ || read_shut_;
}

bool stream_socket::is_writable() const noexcept {
  if (state_ != phase::open) return state_ != phase::connecting;
  return write_shut_ || unsent_.size() < buffer_size(SO_SNDBUF);
}

// As in Linux, a socket counts as ready, and a writer is woken, only once a third of its buffer is
// free.
bool stream_socket::has_much_room() const noexcept {
  return 3 * unsent_.size() <= 2 * buffer_size(SO_SNDBUF);
}

int stream_socket::accept(request& wanted) {
  if (state_ != phase::listening) return -EINVAL;
  if (unaccepted_.empty()) return -EAGAIN;
  const stream_socket& accepted = *world_.find<stream_socket>(unaccepted_.front());
  unaccepted_.pop_front();
  give_address(shown(accepted.remote_), wanted.data, wanted.size);
  return accepted.number;
}

int stream_socket::read(const request_buffers& into) {
  if (state_ == phase::fresh || state_ == phase::listening) return -ENOTCONN;
  if (!is_readable()) return -EAGAIN;
  if (inbox_.size() == 0) return got_end_ ? 0 : -std::exchange(error_, 0);

  std::size_t most = std::min(inbox_.size(), into.size());
  if (world_.short_reads && most > 1 && world_.chance.one_in(4)) {
    // Half of the cuts fall near the front, where the headers are.
    const std::size_t reach =
        world_.chance.one_in(2) ? std::min<std::size_t>(most - 1, 8) : most - 1;
    most = 1 + world_.chance.below(reach);
  }
  inbox_.drop(into.fill(inbox_.view().substr(0, most)));
  if (stream_socket* const sender = peer()) sender->pump();
  return static_cast<int>(most);
}

int stream_socket::write(const request_buffers& from) {
  if (family_ == AF_UNIX && state_ != phase::fresh && (peer() == nullptr || peer()->closed_))
    return -EPIPE;
  if (error_ != 0) return -std::exchange(error_, 0);
  if (!is_writable()) return -EAGAIN;
  if (state_ != phase::open || write_shut_) return -EPIPE;
  const std::size_t taken = from.append_to(unsent_.bytes, buffer_size(SO_SNDBUF) - unsent_.size());
  unacknowledged_ += taken;
  pump();
  return static_cast<int>(taken);
}

}  // namespace weft::detail::simulated
