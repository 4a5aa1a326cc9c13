#include <weft/io/http/internal/h1/idle_pool.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <utility>

#include <weft/core/task/attempt.h>
#include <weft/io/driver/internal/io_system.h>
#include <weft/sched/cancel/timeout.h>

namespace weft::http::detail {
namespace {

using weft::detail::descriptor_share;

std::atomic<std::size_t> pools_alive = 0;

}  // namespace

client_connection::client_connection(transport connected, const client_options& options,
                                     const std::string& origin)
    : stream(std::move(connected)),
      reading("read the response from " + origin),
      over(stream, {}, options.max_header_bytes, reading) {}

idle_pool::idle_pool(const client_options& options) noexcept : options_(options) {
  pools_alive.fetch_add(1, std::memory_order_relaxed);
}

idle_pool::~idle_pool() { pools_alive.fetch_sub(1, std::memory_order_relaxed); }

task<std::unique_ptr<client_connection>> idle_pool::reuse(const std::string& origin) {
  while (std::unique_ptr<client_connection> candidate = take(origin)) {
    // A server that has closed it, or has said something unasked, has left it readable.
    transport& stream = candidate->stream;
    if (stream.is_socket() &&
        stream.socket()->attempt_now(weft::detail::request::action::readable) == -EAGAIN)
      co_return candidate;
    // Under TLS that may be no more than a session ticket, or may have left the socket already.
    const result<std::size_t> heard = co_await attempt(
        timeout(std::chrono::seconds(0), stream.read(candidate->over.input.space())));
    // A socket's own ETIMEDOUT, after keep-alive probes, is another code.
    if (heard.error() == weft::detail::timeout_code()) co_return candidate;
  }
  co_return nullptr;
}

std::unique_ptr<client_connection> idle_pool::take(const std::string& origin) {
  const time_point present = now();
  const std::lock_guard hold(idle_mutex_);
  sweep(present);
  const auto found = idle_.find(origin);
  if (found == idle_.end()) return nullptr;
  idle_connection newest = std::move(found->second.back());
  found->second.pop_back();
  const bool expired = newest.expiry <= present;
  if (expired || found->second.empty()) idle_.erase(found);
  return expired ? nullptr : std::move(newest.connection);
}

void idle_pool::keep(const std::string& origin, std::unique_ptr<client_connection> connection) {
  if (!keeps_connections(options_)) return;
  connection->over.input.release();
  std::string().swap(connection->over.output);
  const weft::detail::io_system& system = weft::detail::current_system();
  descriptor_share& share = descriptor_share::of_pools();
  const bool had_room = share.has_room(system);
  const time_point expiry = options_.idle_timeout.after(now());
  const std::lock_guard hold(idle_mutex_);
  if (idle_.size() == most_origins && !idle_.contains(origin)) {
    idle_.erase(std::ranges::min_element(
        idle_, {}, [](const auto& entry) { return entry.second.back().expiry; }));
  }
  std::deque<idle_connection>& queue = idle_[origin];
  queue.push_back({std::move(connection), expiry, share.take(system)});
  if (queue.size() > options_.max_idle_per_origin)
    queue.pop_front();
  else if (!had_room && holds_its_part())
    close_oldest();
}

bool idle_pool::holds_its_part() const noexcept {
  std::size_t held = 0;
  for (const auto& [origin, queue] : idle_) held += queue.size();
  return held * pools_alive.load(std::memory_order_relaxed) > descriptor_share::of_pools().size();
}

void idle_pool::close_oldest() {
  const auto oldest = std::ranges::min_element(
      idle_, {}, [](const auto& entry) { return entry.second.front().expiry; });
  oldest->second.pop_front();
  if (oldest->second.empty()) idle_.erase(oldest);
}

bool idle_pool::close_all() {
  by_origin closing;
  const std::lock_guard hold(idle_mutex_);
  closing.swap(idle_);
  return !closing.empty();
}

void idle_pool::sweep(time_point present) {
  if (present < next_sweep_) return;
  next_sweep_ = present + std::chrono::seconds(1);
  for (auto& [origin, queue] : idle_)
    while (!queue.empty() && queue.front().expiry <= present) queue.pop_front();
  std::erase_if(idle_, [](const auto& entry) { return entry.second.empty(); });
}

}  // namespace weft::http::detail
