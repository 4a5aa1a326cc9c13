#include <weft/io/sim/internal/datagram_socket.h>

#include <sys/socket.h>

#include <cerrno>

#include <weft/io/sim/internal/request_buffers.h>
#include <weft/io/sim/internal/world.h>

namespace weft::detail::simulated {
namespace {

// The kernel counts its own record of each datagram against the buffer.
constexpr std::size_t overhead = 768;

}  // namespace

datagram_socket::datagram_socket(world& in, host_state& on, int number, int family) noexcept
    : sim_socket(in, on, number, family, SOCK_DGRAM) {}

int datagram_socket::connect(const address& remote) {
  address target = remote;
  address source;
  host_state* to = nullptr;
  if (const int refused = find_way(target, to, source)) return refused;
  local_ = source;
  remote_ = target;
  return 0;
}

int datagram_socket::attempt(request& wanted) {
  switch (wanted.what) {
    case request::action::accept: return -EOPNOTSUPP;
    case request::action::readable: return !inbox_.empty() || error_ != 0 ? 0 : -EAGAIN;
    case request::action::writable: return 0;
    default: break;
  }
  if (error_ != 0) return -std::exchange(error_, 0);
  return wanted.is_output() ? send(wanted) : receive(wanted);
}

int datagram_socket::send(const request& wanted) {
  address target = remote_;
  if (wanted.what == request::action::send_message)
    if (const auto* const message = static_cast<const msghdr*>(wanted.data); message->msg_name)
      target = address(static_cast<const sockaddr*>(message->msg_name), message->msg_namelen);
  if (target == address()) return -EDESTADDRREQ;
  if (target.port() == 0) return -EINVAL;

  datagram sent;
  host_state* to = nullptr;
  if (const int refused = find_way(target, to, sent.source)) return refused;
  const request_buffers from(wanted);
  if (from.size() > (target.is_v6() ? 65527U : 65507U)) return -EMSGSIZE;
  const std::size_t size = from.append_to(sent.bytes, from.size());

  // It arrives whether or not this socket is still there.
  for (const time_point due : world_.datagram_arrivals(host, *to, size)) {
    world_.time.at(due, [&in = world_, &from = host, to, target, sent, sender = number] {
      if (!in.can_reach(from, *to)) return;
      auto* const found = receiver(in, SOCK_DGRAM, *to, target, sent.source);
      if (found != nullptr && static_cast<datagram_socket*>(found)->take(sent)) return;
      auto* const refused = in.find<datagram_socket>(sender);
      if (refused == nullptr || refused->remote_ != target) return;
      refused->at(in.stream_arrival(*to, from, 0), [refused] {
        refused->error_ = ECONNREFUSED;
        refused->note_change();
      });
    });
  }
  return static_cast<int>(size);
}

bool datagram_socket::take(const datagram& arrived) {
  if (remote_ != address() && remote_ != arrived.source) return false;
  if (used_ < buffer_size(SO_RCVBUF)) {
    used_ += arrived.bytes.size() + overhead;
    inbox_.push_back(arrived);
    note_change();
  }
  return true;
}

int datagram_socket::receive(const request& wanted) {
  if (inbox_.empty()) return -EAGAIN;
  const datagram oldest = std::move(inbox_.front());
  inbox_.pop_front();
  used_ -= oldest.bytes.size() + overhead;
  const std::size_t given = request_buffers(wanted).fill(oldest.bytes);
  if (wanted.what != request::action::receive_message) return static_cast<int>(given);
  auto* const message = static_cast<msghdr*>(wanted.data);
  give_address(shown(oldest.source), message->msg_name, message->msg_namelen);
  message->msg_flags = given < oldest.bytes.size() ? MSG_TRUNC : 0;
  message->msg_controllen = 0;
  return static_cast<int>(oldest.bytes.size());
}

}  // namespace weft::detail::simulated
