#include <weft/io/http/internal/server/service.h>

#include <algorithm>
#include <cstdint>
#include <stdexcept>
#include <utility>

#include <weft/io/http/internal/limits.h>
#include <weft/io/tls/internal/alpn_access.h>
#include <weft/sched/cancel/shield.h>
#include <weft/sched/executor/when_all.h>

namespace weft::http::detail {

service::entry::entry(service& in, listed_connection& listed) noexcept
    : in_(in.shards_[reinterpret_cast<std::uintptr_t>(&listed) / 512 % in.shards_.size()]),
      listed_(listed) {
  const spin_guard hold(in_.lock);
  in_.connections.push_back(listed);
  if (in.is_draining_.load(std::memory_order_relaxed)) listed.drain();
}

service::entry::~entry() {
  const spin_guard hold(in_.lock);
  in_.connections.remove(listed_);
}

service::service(const handler& respond, server_options settings, std::size_t shards)
    : respond(respond), options(std::move(settings)), shards_(shards) {
  require_positive("max_header_bytes", options.max_header_bytes);
  require_positive("max_connections", options.max_connections.value_or(1));
  require_positive("max_requests", options.max_requests.value_or(1));
  if (options.max_queue_time) require_positive("max_queue_time", *options.max_queue_time);
  require_positive("header_timeout", options.header_timeout);
  require_positive("stall_timeout", options.stall_timeout);
  require_positive("idle_timeout", options.idle_timeout);
  require_positive("http2.max_streams", options.http2.max_streams);
  require_positive("http2.settings.burst", options.http2.settings.burst);
  if (!speaks_http2() && options.tls && weft::detail::alpn_access::names(*options.tls, "h2"))
    throw std::invalid_argument("weft::http: the ALPN list has h2, but HTTP/2 is off or not built");
}

task<> service::run(task<> serving) {
  return with_scope(
      [this](scope& both, task<>& body) -> task<> {
        const struct ending {
          ~ending() { of.end_errands(); }
          service& of;
        } however_it_ends{*this};
        // Clients are watched also while the server drains.
        both.go(shield(with_scope([this](scope& errands) { return start_errands(errands); })));
        // In a G of its own, so that the caller is not left with the task_locals of a request.
        co_await when_all(std::move(body));
      },
      std::move(serving));
}

void service::end_errands() noexcept {
  is_over_ = true;
  asked_.set();
}

void service::send_on(errand& asked) noexcept {
  {
    const spin_guard hold(asking_lock_);
    asking_.push_back(asked);
  }
  asked_.set();
}

task<> service::start_errands(scope& errands) {
  const auto take = [this] {
    const spin_guard hold(asking_lock_);
    return asking_.pop_front();
  };
  while (!is_over_) {
    co_await asked_.wait();
    asked_.reset();
    while (errand* const next = take()) next->start(errands);
  }
}

template <std::invocable<listed_connection&> Visit>
void service::for_each(Visit visit) noexcept {
  for (shard& each : shards_) {
    const spin_guard hold(each.lock);
    for (listed_connection* at = each.connections.front(); at != nullptr;
         at = intrusive_list<listed_connection>::after(*at))
      visit(*at);
  }
}

void service::drain() noexcept {
  // A connection that is listed after its shard's turn sees this, by that shard's lock.
  is_draining_.store(true, std::memory_order_relaxed);
  for_each([](listed_connection& each) { each.drain(); });
  draining.set();
}

void service::make_room() noexcept {
  // Common servers close any connection after this long, so clients are ready for it.
  const time_point latest = now() - std::chrono::seconds(5);
  for_each([latest](listed_connection& each) { each.drain_if_idle_since(latest); });
}

std::chrono::nanoseconds service::idle_grace() const noexcept {
  return std::min<std::chrono::nanoseconds>(std::chrono::seconds(1),
                                            options.drain_timeout.length() / 2);
}

}  // namespace weft::http::detail
