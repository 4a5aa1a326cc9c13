// What passes between two stream sockets. stream_socket.h has the model.
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>

#include <weft/io/sim/internal/stream_socket.h>
#include <weft/io/sim/internal/world.h>

namespace weft::detail::simulated {

using namespace std::chrono_literals;

stream_socket* stream_socket::peer() const noexcept {
  auto* const found = world_.find<stream_socket>(peer_);
  return found != nullptr && found->state_ != phase::over ? found : nullptr;
}

void stream_socket::pump() {
  if (state_ != phase::open) return;
  constexpr std::size_t largest_segment = 16384;
  const stream_socket* const other = peer();
  const std::size_t window = (other != nullptr ? other : this)->buffer_size(SO_RCVBUF);
  while (unsent_.size() != 0) {
    const std::size_t used = in_flight_ + (other != nullptr ? other->inbox_.size() : 0);
    const std::size_t count =
        std::min({unsent_.size(), window - std::min(used, window), largest_segment});
    // A reader that takes a few bytes at a time must not make each segment that small.
    if (count < std::min({unsent_.size(), window / 4, largest_segment})) return;
    in_flight_ += count;
    transmit(segment::kind::data, std::string(unsent_.view().substr(0, count)));
    unsent_.drop(count);
    if (has_much_room()) note_change();
  }
  if (write_shut_ && !std::exchange(sent_end_, true)) transmit(segment::kind::end);
}

void stream_socket::transmit(segment::kind what, std::string bytes) {
  time_point due = world_.stream_arrival(host, *peer_host_, bytes.size());
  if (!wire_.empty()) due = std::max(due, wire_.back().due);
  wire_.push_back({what, due, std::move(bytes)});
  at(due, [this] { deliver(); });
}

void stream_socket::deliver() {
  while (!wire_.empty() && wire_.front().due <= world_.time.now()) {
    const segment::kind what = wire_.front().what;
    if (!world_.can_reach(host, *peer_host_)) return stand_still(what);
    if (what == segment::kind::connect && !knock()) {
      wire_.front().due = world_.time.after(1s);
      at(wire_.front().due, [this] { deliver(); });
      return stand_still(what);
    }
    still_since_ = time_point::max();
    const segment arrived = std::move(wire_.front());
    wire_.pop_front();
    in_flight_ -= arrived.bytes.size();
    if (what == segment::kind::connect) continue;
    if (stream_socket* const other = peer()) {
      if (!other->closed_) unacknowledged_ -= arrived.bytes.size();
      if (what == segment::kind::end) --unacknowledged_;
      other->receive(arrived, number);
    } else if (what != segment::kind::reset) {
      expect_reset();
    }
  }
}

void stream_socket::stand_still(segment::kind held) {
  if (vanished_) {
    wire_.clear();
    return;
  }
  if (still_since_ != time_point::max()) return;
  still_since_ = world_.time.now();
  // What Linux's defaults for tcp_syn_retries, tcp_retries2 and keep-alive come to.
  std::chrono::seconds timeout = held == segment::kind::connect ? 127s : 924s;
  if (held == segment::kind::probe)
    timeout = 1s * option(IPPROTO_TCP, TCP_KEEPINTVL, 75) * option(IPPROTO_TCP, TCP_KEEPCNT, 9);
  at(world_.time.after(timeout), [this, since = still_since_] {
    if (still_since_ == since) fail(ETIMEDOUT);
  });
}

void stream_socket::network_changed() {
  if (peer_host_ == nullptr) return;
  const bool reachable = world_.can_reach(host, *peer_host_);
  if (reachable && !wire_.empty() && still_since_ != time_point::max()) {
    wire_.front().due = std::max(wire_.front().due, world_.stream_arrival(host, *peer_host_, 0));
    at(wire_.front().due, [this] { deliver(); });
  }
  // A probe that is sure to be answered is left out: it would go on for ever, and hide a deadlock.
  if (state_ != phase::open || option(SOL_SOCKET, SO_KEEPALIVE) == 0 ||
      (reachable && peer() != nullptr) || std::exchange(probing_, true))
    return;
  at(world_.time.after(1s * option(IPPROTO_TCP, TCP_KEEPIDLE, 7200)), [this] {
    probing_ = false;
    if (state_ == phase::open && wire_.empty()) transmit(segment::kind::probe);
  });
}

stream_socket& stream_socket::make_accepted() {
  auto& accepted = world_.open<stream_socket>(host, family_);
  accepted.options_ = options_;
  unaccepted_.push_back(accepted.number);
  note_change();
  return accepted;
}

bool stream_socket::knock() {
  auto* const listener =
      static_cast<stream_socket*>(receiver(world_, SOCK_STREAM, *peer_host_, remote_, local_));
  // A host has no interfaces to name, so a listener that is tied to one hears nobody.
  if (listener == nullptr || listener->state_ != phase::listening ||
      listener->option(SOL_SOCKET, SO_BINDTOIFINDEX) != 0) {
    expect_reset();
    return true;
  }
  if (listener->unaccepted_.size() > listener->backlog_) return false;
  stream_socket& accepted = listener->make_accepted();
  accepted.state_ = phase::open;
  accepted.local_ = remote_;
  accepted.remote_ = local_;
  accepted.peer_host_ = &host;
  accepted.peer_ = number;
  accepted.transmit(segment::kind::accept);
  return true;
}

void stream_socket::receive(const segment& arrived, int sender) {
  switch (arrived.what) {
    case segment::kind::accept:
      state_ = phase::open;
      peer_ = sender;
      network_changed();
      break;
    case segment::kind::data:
      if (closed_) return abort();
      inbox_.bytes += arrived.bytes;
      input_at_ = world_.time.now();
      break;
    case segment::kind::end: got_end_ = true; break;
    case segment::kind::reset:
      fail(got_end_ ? EPIPE : ECONNRESET);
      // So that it is collected, if it was closed.
      at(world_.time.now(), [] {});
      break;
    default: return;
  }
  note_change();
}

void stream_socket::expect_reset() {
  at(world_.stream_arrival(*peer_host_, host, 0), [this] {
    if (state_ == phase::over) return;
    fail(state_ == phase::connecting ? ECONNREFUSED : got_end_ ? EPIPE : ECONNRESET);
  });
}

void stream_socket::fail(int error) {
  if (state_ != phase::over) error_ = error;
  state_ = phase::over;
  unsent_ = {};
  wire_.clear();
  in_flight_ = 0;
  note_change();
  // A peer that waits for room here would otherwise never learn that there will be none.
  if (auto* const other = world_.find<stream_socket>(peer_)) other->pump();
}

void stream_socket::abort() {
  if (state_ != phase::open) return;
  state_ = phase::over;
  unsent_ = {};
  transmit(segment::kind::reset);
}

void stream_socket::vanish() noexcept {
  vanished_ = true;
  state_ = phase::over;
  unsent_ = {};
  if (still_since_ != time_point::max() || peer_ == 0) wire_.clear();
  if (auto* const other = world_.find<stream_socket>(peer_)) other->pump();
}

}  // namespace weft::detail::simulated
