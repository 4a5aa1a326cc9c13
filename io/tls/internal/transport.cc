#include <weft/io/tls/internal/transport.h>

#include <algorithm>
#include <array>
#include <system_error>
#include <utility>

#include <weft/core/task/attempt.h>
#include <weft/io/driver/internal/io_system.h>
#include <weft/io/net/internal/linger.h>
#include <weft/io/net/internal/try_write.h>
#include <weft/io/stream/internal/stall_watch.h>
#include <weft/io/tls/internal/connection.h>
#include <weft/sched/cancel/shield.h>
#include <weft/sched/cancel/timeout.h>
#include <weft/sched/time/sleep.h>

namespace weft::detail {
namespace {

// Takes that many bytes from the front, and the empty parts after them.
void use_up(std::span<const_buffer>& parts, std::size_t count) noexcept {
  for (; !parts.empty() && count >= parts.front().size(); parts = parts.subspan(1))
    count -= std::exchange(parts.front(), {}).size();
  if (!parts.empty()) parts.front() = parts.front().subspan(count);
}

}  // namespace

void transport::run_over(interface& made, const tls_stream& secure) {
  made.beneath = &secure.shared()->beneath();
  made.socket = made.beneath->socket();
}

std::size_t transport::unacknowledged() const noexcept {
  if (!socket()) return 0;
  const int count =
      socket()->use([](io_system& system, handle own) { return system.unacknowledged(own); });
  return static_cast<std::size_t>(std::max(count, 0));
}

bool transport::has_sent_all() const noexcept {
  const auto ask = [](io_system& system, handle own) { return system.unsent(own); };
  return socket() && socket()->is_tcp() && socket()->use(ask) == 0;
}

std::chrono::milliseconds transport::time_since_input() const noexcept {
  if (!socket()) return {};
  const auto ask = [](io_system& system, handle own) { return system.time_since_input(own); };
  return std::chrono::milliseconds(std::max(socket()->use(ask), 0));
}

bool transport::is_broken() const noexcept {
  const auto ask = [](io_system& system, handle own) { return system.is_connected(own) ? 1 : 0; };
  return socket() && socket()->is_tcp() && socket()->use(ask) == 0;
}

// `make` gives an operation that has no effect if it is cancelled.
template <std::invocable Make>
task<awaited_t<std::invoke_result_t<Make>>> transport::unless_stalled(Make make) {
  const duration limit = bottom().stall_limit.value();
  if (!socket()) co_return co_await timeout(limit, make());
  for (stall_watch watch(limit, stall_watch::longest_pause);;) {
    const time_point look = watch.next_look();
    const auto outcome = co_await attempt(timeout(watch.pause(), make()));
    if (outcome.error() != std::errc::timed_out || now() < look ||
        watch.is_stalled(unacknowledged()))
      co_return outcome.value();
  }
}

task<std::size_t> transport::write(const_buffer bytes) {
  if (!own_->stall_limit) return own_->write(bytes);
  return unless_stalled([this, bytes] { return own_->write(bytes); });
}

task<> transport::write_all(const_buffer bytes) {
  if (!own_->stall_limit) co_return co_await own_->write_all(bytes);
  co_await write_all(std::span(&bytes, 1), false);
}

task<> transport::write_all(std::span<const_buffer> parts, bool ends_stream) {
  std::size_t count = 0;
  for (use_up(parts, 0); !parts.empty(); use_up(parts, count)) {
    if (!own_->stall_limit) {
      co_await own_->write_all(parts.front());
      count = parts.front().size();
      continue;
    }
    // Most writes find room, and so need no timer.
    count = 0;
    if (is_socket()) count = co_await try_write(socket(), parts, ends_stream);
    if (count == 0) count = co_await write(parts.front());
  }
  if (ends_stream && is_socket()) co_await own_->shutdown();
}

bool transport::can_send_files() const noexcept {
  return is_socket() && &socket()->system == &kernel_system();
}

task<> transport::send_file(file_transfer& left) {
  while (left.size != 0) {
    const sent_file outcome = co_await send_some(*socket(), left);
    if (outcome == sent_file::refused) break;
    if (outcome == sent_file::no_room) co_await wait_for_room();
  }
}

task<> transport::wait_for_room() {
  return unless_stalled([this] { return ready_operation::to_write(socket()); });
}

task<> transport::wait_until_taken() {
  stall_watch watch(bottom().stall_limit.value(), std::chrono::milliseconds(1));
  while (const std::size_t left = unacknowledged()) {
    if (watch.is_stalled(left)) throw timed_out();
    co_await sleep(watch.next_look());
  }
}

task<> transport::close() {
  if (!socket())
    co_await shield(own_->close());
  else if (own_->beneath != nullptr)
    co_await own_->close();
  else
    co_await close_when_acknowledged(socket(), own_->stall_limit.value_or(linger_stall_limit));
}

void transport::abort() noexcept try {
  abandon_output();
  bottom().reset();
} catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): it was closed already
}

}  // namespace weft::detail
