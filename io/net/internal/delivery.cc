#include <weft/io/net/internal/delivery.h>

#include <fmt/format.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <string>

#include <weft/io/driver/internal/io_system.h>
#include <weft/io/stream/internal/stall_watch.h>
#include <weft/sched/time/sleep.h>

namespace weft::detail {

bool delivery::look() noexcept {
  const endpoint::usage_state usage = socket_->usage();
  left_ = usage.has_output && socket_->is_tcp() && !has_own_linger() ? count_left() : 0;
  writing_ = usage.writing;
  cut_short_ = usage.cut_short;
  // Discarding and shutting down would also reach whoever else has the socket.
  if (!usage.has_output || writing_ || error_ != 0 || socket_->is_shared()) return is_over();
  // A read that the close has yet to end would find a gap in the stream.
  had_input_ = !usage.reading && discard_input();
  if ((left_ != 0 || had_input_) && !socket_->write_shut.load(std::memory_order_relaxed) &&
      socket_->system.shutdown(socket_->pinned(), SHUT_WR) == 0)
    socket_->write_shut.store(true, std::memory_order_relaxed);
  return is_over();
}

task<> delivery::wait(duration stall_limit, time_point end, bool to_the_last_byte) {
  stall_watch watch(stall_limit, first_pause);
  while (now() < end && !watch.is_stalled(left_)) {
    // A peer that talks would be reset, and so lose the rest. But it must not stay for ever.
    if (had_input_ && end != time_point::max()) watch = {stall_limit, first_pause};
    if (had_input_) watch.set_pause(first_pause);
    co_await sleep(std::min(watch.next_look(), end));
    if (look() || (!to_the_last_byte && missing() == 0)) co_return;
  }
}

std::size_t delivery::missing() const noexcept {
  if (cut_short_) return 0;
  const std::size_t trailer = socket_->trailer_size.load(std::memory_order_relaxed);
  return left_ - std::min(left_, trailer);
}

failure delivery::loss() const {
  if (missing() == 0) return {};
  const std::string where = fmt::format("{} (the peer has not acknowledged the last {} bytes)",
                                        socket_->where(), missing());
  return io_failure("close the connection to", where, error_ != 0 ? -error_ : -ETIMEDOUT);
}

// Whether the user has set SO_LINGER, which takes the native handle.
bool delivery::has_own_linger() const noexcept {
  int is_on = 0;
  if (socket_->is_shared())
    socket_->system.get_option(socket_->pinned(), SOL_SOCKET, SO_LINGER, is_on);
  return is_on != 0;
}

// Sets `error_` if those bytes can no longer arrive.
std::size_t delivery::count_left() noexcept {
  io_system& system = socket_->system;
  const handle own = socket_->pinned();
  // The end of the stream counts as a byte, and a peer takes its time to acknowledge that.
  const auto count = [&] {
    const int end = socket_->write_shut.load(std::memory_order_relaxed) ? 1 : 0;
    return static_cast<std::size_t>(std::max(system.unacknowledged(own) - end, 0));
  };
  std::size_t left = count();
  if (left == 0 || system.is_connected(own)) return left;
  // It may have ended well since the first count.
  left = count();
  system.get_option(own, SOL_SOCKET, SO_ERROR, error_);
  if (error_ == 0) error_ = EPIPE;
  return left;
}

// True if there was some. It is bounded, since a peer may send faster than this reads.
bool delivery::discard_input() noexcept {
  constexpr int most_reads = 256;
  std::array<char, 4096> ignored;
  immediate_request read(socket_->system, socket_->pinned(), request::action::receive,
                         ignored.data(), ignored.size());
  int reads = 0;
  while (reads != most_reads && socket_->system.attempt(read) > 0) ++reads;
  return reads != 0;
}

}  // namespace weft::detail
