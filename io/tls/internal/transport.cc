#include <weft/io/tls/internal/transport.h>

#include <algorithm>

#include <weft/core/task/attempt.h>
#include <weft/io/driver/internal/io_system.h>
#include <weft/io/net/internal/linger.h>
#include <weft/io/stream/internal/stall_watch.h>
#include <weft/io/tls/internal/connection.h>
#include <weft/sched/cancel/shield.h>
#include <weft/sched/cancel/timeout.h>
#include <weft/sched/time/sleep.h>

namespace weft::detail {

void transport::run_over(const tls_stream& secure) {
  beneath_ = &secure.shared()->beneath();
  socket_ = beneath_->socket_;
}

std::size_t transport::unacknowledged() const noexcept {
  if (!socket_) return 0;
  const int count =
      socket_->use([](io_system& system, handle own) { return system.unacknowledged(own); });
  return static_cast<std::size_t>(std::max(count, 0));
}

bool transport::is_broken() const noexcept {
  const auto ask = [](io_system& system, handle own) { return system.is_connected(own) ? 1 : 0; };
  return socket_ && socket_->is_tcp() && socket_->use(ask) == 0;
}

task<std::size_t> transport::write(const_buffer bytes) {
  return stall_limit_ ? write_unless_stalled(bytes) : writer_.write(bytes);
}

task<> transport::write_all(const_buffer bytes) {
  return stall_limit_ ? write_all_unless_stalled(bytes) : writer_.write_all(bytes);
}

task<std::size_t> transport::write_unless_stalled(const_buffer bytes) {
  if (!socket_) co_return co_await timeout(*stall_limit_, writer_.write(bytes));
  for (stall_watch watch(*stall_limit_, stall_watch::longest_pause);;) {
    const time_point look = watch.next_look();
    result<std::size_t> count = co_await attempt(timeout(watch.pause(), writer_.write(bytes)));
    if (count) co_return count.value();
    if (count.error() != std::errc::timed_out || now() < look || watch.is_stalled(unacknowledged()))
      co_return failing{std::move(count).failure()};
  }
}

task<> transport::write_all_unless_stalled(const_buffer bytes) {
  for (std::span<const char> rest = bytes; !rest.empty();) {
    const std::size_t count = co_await write_unless_stalled(rest);
    rest = rest.subspan(count);
  }
}

task<> transport::wait_until_taken() {
  stall_watch watch(bottom().stall_limit_.value(), std::chrono::milliseconds(1));
  while (const std::size_t left = unacknowledged()) {
    if (watch.is_stalled(left)) throw timed_out();
    co_await sleep(watch.next_look());
  }
}

task<> transport::close() {
  if (!socket_)
    co_await shield(writer_.close());
  else if (beneath_ != nullptr)
    co_await writer_.close();
  else
    co_await close_when_acknowledged(socket_, stall_limit_.value_or(linger_stall_limit));
}

void transport::abort() {
  abandon_output();
  transport& lowest = bottom();
  lowest.abort_(lowest.owned_.get());
}

}  // namespace weft::detail
