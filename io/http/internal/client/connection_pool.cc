#include <weft/io/http/internal/client/connection_pool.h>

#include <algorithm>
#include <utility>

#include <weft/core/task/attempt.h>
#include <weft/io/http/internal/h1/client_exchange.h>
#include <weft/io/http/internal/http2.h>
#include <weft/io/net/internal/descriptor_share.h>
#include <weft/sched/cancel/timeout.h>

namespace weft::http::detail {

// Lets those who wait for a connection go on, however the dialling ends.
class connection_pool::first_dial {
 public:
  first_dial(connection_pool& of, const std::string& origin, std::shared_ptr<event> ended) noexcept
      : of_(of), origin_(origin), ended_(std::move(ended)) {}
  first_dial(const first_dial&) = delete;
  first_dial& operator=(const first_dial&) = delete;
  ~first_dial() {
    {
      const std::lock_guard hold(of_.mutex_);
      const auto found = of_.origins_.find(origin_);
      if (found != of_.origins_.end() && found->second.connected == ended_)
        found->second.connected = nullptr;
    }
    ended_->set();
  }

 private:
  connection_pool& of_;
  const std::string& origin_;
  std::shared_ptr<event> ended_;
};

connection_pool::connection_pool(client_options settings)
    : options(std::move(settings)), dialer_(options), idle_(options) {}

connection_pool::~connection_pool() {
  for (const auto& [origin, state] : origins_)
    for (const auto& each : state.connections) each->retire();
}

connection_pool::origin_state& connection_pool::state_of(const std::string& origin) {
  const auto [found, is_new] = origins_.try_emplace(origin);
  found->second.last_use = ++uses_;
  if (is_new &&
      origins_.size() > std::clamp<std::size_t>(weft::detail::descriptor_share::of_pools().size(),
                                                1, idle_pool::most_origins)) {
    const auto oldest = std::ranges::min_element(
        origins_, {}, [](const auto& each) { return each.second.last_use; });
    for (const auto& each : oldest->second.connections) each->retire();
    origins_.erase(oldest);
  }
  return found->second;
}

std::unique_ptr<exchange> connection_pool::share(origin_state& among) {
  for (const auto& each : among.connections)
    if (std::unique_ptr<exchange> begun = each->begin(among.usual_room)) return begun;
  std::erase_if(among.connections, [](const auto& each) { return each->is_spent(); });
  return nullptr;
}

std::unique_ptr<exchange> connection_pool::over_http1(std::unique_ptr<client_connection> connection,
                                                      const route& way, std::string origin,
                                                      bool was_idle) {
  return make_http1_exchange({.connection = std::move(connection),
                              .pool = std::shared_ptr<idle_pool>(shared_from_this(), &idle_),
                              .origin = std::move(origin),
                              .forwarder = way.is_forwarded ? way.proxy : std::nullopt,
                              .was_idle = was_idle});
}

task<std::unique_ptr<exchange>> connection_pool::begin(const outgoing& request, reuse allowed) {
  const route way = dialer_.route_to(request.to, !request.upgrade.empty());
  std::string origin = request.to.origin();
  if (allowed == reuse::any && request.upgrade.empty()) {
    if (std::unique_ptr<client_connection> idle = co_await idle_.reuse(origin))
      co_return over_http1(std::move(idle), way, std::move(origin), true);
  }

  const time_point until = wait_limits{options.connect_timeout, request.end}.next();
  std::optional<first_dial> leading;
  while (allowed != reuse::none && way.may_use_http2 && keeps_connections(options)) {
    std::unique_lock hold(mutex_);
    origin_state& state = state_of(origin);
    if (std::unique_ptr<exchange> shared = share(state)) co_return shared;
    if (state.lacks_http2) break;
    const std::shared_ptr<event> other = state.connected;
    if (other == nullptr)
      leading.emplace(*this, origin, state.connected = std::make_shared<event>());
    hold.unlock();
    if (other == nullptr) break;
    const result<> waited = co_await attempt(timeout(until, other->wait()));
    if (!waited) throw std::system_error(waited.error(), "connect to " + origin);
  }
  co_return co_await connect(way, origin, until);
}

task<std::unique_ptr<exchange>> connection_pool::connect(const route& way,
                                                         const std::string& origin,
                                                         time_point until) {
  result<dialer::connection> made = co_await attempt(timeout(until, dialer_.dial(way)));
  const bool out_of_descriptors = made.error() == std::errc::too_many_files_open ||
                                  made.error() == std::errc::too_many_files_open_in_system;
  if (out_of_descriptors && idle_.close_all())
    made = co_await attempt(timeout(until, dialer_.dial(way)));
  if (made.error() == std::errc::timed_out) {
    const std::string by = way.proxy ? " through the proxy " + way.proxy->origin() : "";
    throw std::system_error(made.error(), "connect to " + origin + by);
  }
  made->stream.set_stall_limit(options.stall_timeout);

  std::shared_ptr<shared_connection> shared;
  std::unique_ptr<exchange> begun;
  if (made->is_http2) {
    shared = begin_http2(std::move(made->stream), options, origin);
    std::size_t any_room = 1;
    begun = shared->begin(any_room);
  } else {
    begun =
        over_http1(std::make_unique<client_connection>(std::move(made->stream), options, origin),
                   way, origin, false);
  }
  if (way.may_use_http2 && keeps_connections(options)) {
    const std::lock_guard hold(mutex_);
    origin_state& state = state_of(origin);
    state.lacks_http2 = shared == nullptr;
    if (shared != nullptr) state.connections.push_back(shared);
  } else if (shared != nullptr) {
    shared->retire();
  }
  co_return begun;
}

}  // namespace weft::http::detail
