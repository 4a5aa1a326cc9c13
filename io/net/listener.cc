// serve() is three activities:
//
//   await_stop    the only one that the caller's cancellation reaches; it has new clients refused,
//                 and sets `draining`
//   connections   shielded: accepts until `draining`, then empties the listener's queue and closes
//                 it, and waits for the handlers
//   grace         shielded: `draining`, and then the drain timeout; its end cancels the handlers
//
// One G, the lead, waits for connections and deals with limits and errors. Under load it starts
// helpers, up to one for each other P, which accept in batches until the queue is empty.
#include <weft/io/net/listener.h>

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <stdexcept>
#include <system_error>
#include <vector>

#include <weft/core/task/attempt.h>
#include <weft/io/driver/internal/io_system.h>
#include <weft/io/driver/readiness.h>
#include <weft/io/net/internal/descriptor_share.h>
#include <weft/io/net/internal/handler_shards.h>
#include <weft/sched/cancel/scope.h>
#include <weft/sched/cancel/shield.h>
#include <weft/sched/channel/select.h>
#include <weft/sched/executor/report.h>
#include <weft/sched/executor/when_all.h>
#include <weft/sched/executor/yield.h>
#include <weft/sched/stats.h>
#include <weft/sched/time/sleep.h>

namespace weft::detail {
namespace {

using namespace std::chrono_literals;

// For the handshakes that are under way when a server stops: each needs one round trip.
constexpr std::chrono::nanoseconds handshake_time = 100ms;

// Far from the limit on connections, this many are accepted for each look at the counts.
constexpr std::size_t batch = 32;
constexpr unsigned most_shards = 32;
// Until then a server uses one shard and no helper, and so is one scope in a dump.
constexpr std::size_t busy_after = 1024;

// These belong to a connection that failed while it was queued, and not to the listener.
bool is_peers_fault(int outcome) noexcept {
  switch (-outcome) {
    case ECONNABORTED:
    case ECONNRESET:
    case EPROTO:
    case EOPNOTSUPP:
    case EPROTONOSUPPORT:
    case ESOCKTNOSUPPORT:
    case ENOPROTOOPT:
    case ETIMEDOUT:
    case ENETDOWN:
    case ENONET:
    case EHOSTDOWN:
    case EHOSTUNREACH:
    case ENETUNREACH: return true;
    default: return false;
  }
}

// These may pass, but the connection may still be queued, so to try again at once could spin.
bool calls_for_pause(std::error_code error) noexcept {
  return error == std::errc::too_many_files_open ||
         error == std::errc::too_many_files_open_in_system || error == std::errc::no_buffer_space ||
         error == std::errc::not_enough_memory || error == std::errc::no_stream_resources ||
         error == std::errc::operation_not_permitted;
}

class queued_acceptance final : acceptance {
 public:
  using acceptance::acceptance;
  // EAGAIN if the queue is empty.
  result<endpoint_owner> take() {
    while (!try_once() && outcome_ != -EAGAIN) {
    }
    return conclude();
  }
  // One attempt, for a caller that keeps the listener open.
  result<endpoint_owner> take_pinned() {
    outcome_ = attempt_pinned();
    return conclude();
  }
};

std::atomic<std::size_t> servers_running = 0;

class server {
 public:
  server(endpoint_ref on, listener_gate gate, const erased_handler& handler,
         const serve_options& settings)
      : on_(std::move(on)),
        gate_(std::move(gate)),
        handler_(handler),
        drain_timeout_(*settings.drain_timeout),
        closes_listener_(!settings.keep_listening && drain_timeout_.length() != 0s),
        most_handlers_(settings.max_connections),
        on_full_(settings.on_full),
        on_drain_(settings.on_drain) {
    gate_.note_use(*on_);
    ++servers_running;
  }
  server(const server&) = delete;
  server& operator=(const server&) = delete;
  ~server() { --servers_running; }

  task<> run() {
    co_await when_any(await_stop(), shield(serve_and_drain()));
    if (stopped_) throw cancelled();
  }

 private:
  using place = handler_shards::place;

  task<> await_stop() {
    try {
      co_await over_.wait();
    } catch (const cancelled&) {
      stopped_ = !over_.is_set();
      // Before any client is told to leave, so that it does not come straight back.
      if (stopped_ && closes_listener_ && gate_.refuse_new_clients(*on_))
        queue_complete_ = now() + std::min(handshake_time, drain_timeout_.length() / 2);
      is_draining_ = true;
      shards_.drain();
      if (on_drain_) on_drain_();
    }
  }

  task<> serve_and_drain() {
    co_await when_any(shards_.run(connections()), grace());
    over_.set();
  }

  task<> connections() {
    const auto first = co_await when_any(shards_[0].draining.wait(), accept_all());
    const bool was_closed = std::get<1>(first).has_value();
    if (!was_closed && closes_listener_) co_await accept_the_rest();
  }

  task<> grace() {
    co_await shards_[0].draining.wait();
    co_await sleep(drain_timeout_);
  }

  // Until the listener is closed.
  task<> accept_all() {
    for (bool far = false;;) {
      if (accepted_ % batch == 0) far = accepted_ >= busy_after && is_far_from_limit();
      if (!far && !has_room()) co_await await_room();
      result<endpoint_owner> peer = co_await attempt(basic_accept_operation<endpoint_owner>(on_));
      if (peer.error() == std::errc::bad_file_descriptor) co_return;
      if (!peer) {
        co_await pause_for(peer.failure());
        continue;
      }
      start_next_handler(std::move(peer).value());
      if (far && accepted_ % batch == 0) start_helper(accepted_ / batch % shards_.size());
    }
  }

  void start_helper(std::size_t shard) {
    if (helpers_.load() + 1 >= shards_.size()) return;
    ++helpers_;
    shards_[shard].handlers->go(&server::help, this, shard);
  }

  task<> help(std::size_t shard) {
    struct counted {
      ~counted() {
        --in.helpers_;
        in.shards_.tell_of_room();
      }
      server& in;
    } const until_return{*this};
    std::vector<endpoint_owner> peers;
    peers.reserve(batch);
    // Errors are left for the lead to meet.
    const auto accept_batch = [&](io_system& /*system*/, handle /*socket*/) {
      for (queued_acceptance next(on_); peers.size() < batch && !is_draining_;) {
        result<endpoint_owner> peer = next.take_pinned();
        if (!peer) break;
        peers.push_back(std::move(peer).value());
      }
      return 0;
    };
    for (; is_far_from_limit(); peers.clear()) {
      on_->use(accept_batch);
      for (endpoint_owner& each : peers) start_handler(shard, std::move(each));
      if (peers.size() < batch) break;
      co_await yield();
    }
  }

  task<> accept_the_rest() {
    // Also if the drain timeout comes first.
    const endpoint_owner closes_at_the_end(on_);
    // Handlers that run until that timeout would otherwise keep the queue out.
    most_at_stop_ = shards_.running() + descriptor_share::of_servers().size() / 4;
    if (queue_complete_) (void)co_await when_any(accept_all(), sleep(*queue_complete_));
    // Nothing waits between finding the queue empty and closing it, as clients may still be coming.
    for (;;) {
      result<endpoint_owner> peer = queued_acceptance(on_).take();
      if (peer.error() == std::errc::resource_unavailable_try_again ||
          peer.error() == std::errc::bad_file_descriptor)
        co_return;
      if (peer) {
        co_await await_room();
        start_next_handler(std::move(peer).value());
        co_await yield();
      } else {
        co_await pause_for(peer.failure());
      }
    }
  }

  task<> pause_for(failure why) {
    if (!calls_for_pause(why.code())) why.raise();
    if (pause_ == 0ms) report_error("serve is pausing", why.exception());
    pause_ = std::clamp(pause_ * 2, 5ms, 1000ms);
    co_await sleep(pause_);
  }

  // Whether the lead and every helper may take a batch.
  [[nodiscard]] bool is_far_from_limit() const noexcept {
    const std::size_t margin = 2 * batch * shards_.size();
    if (most_handlers_) return shards_.running() + margin <= *most_handlers_;
    const descriptor_share& share = descriptor_share::of_servers();
    return share.taken() + descriptor_share::of_lingering().taken() + margin <= share.size();
  }

  [[nodiscard]] bool has_room() const noexcept {
    if (const std::size_t reserved = helpers_ * batch; most_handlers_)
      return shards_.running() + reserved < *most_handlers_;
    descriptor_share& share = descriptor_share::of_servers();
    const std::size_t own = shards_.running();
    if (share.has_room(on_->system) || own < most_at_stop_) return true;
    // However many connections the other servers hold, this one has half of an even part.
    return own + descriptor_share::of_lingering().taken() < share.size() / (2 * servers_running) ||
           own == 0;
  }

  task<> await_room() {
    shards_.wants_room = true;
    event& changed = shards_.room_changed;
    for (changed.reset(); !has_room(); changed.reset()) {
      if (most_handlers_) {
        co_await changed.wait();
        continue;
      }
      if (now() >= next_call_ && try_select(ready_operation::to_read(on_))) {
        if (std::exchange(next_call_, now() + 1s) == time_point::min()) report_share();
        if (on_full_) on_full_();
      }
      // Another server's handler may end, or the limit may be raised.
      co_await select(changed.wait(), sleep(100ms));
    }
    shards_.wants_room = false;
  }

  void report_share() const {
    const std::string what = fmt::format(
        "accept on {}: {} connections are open, and the rest of the limit of {} descriptors is for "
        "their handlers; raise that limit, or set max_connections",
        on_->where(),
        descriptor_share::of_servers().taken() + descriptor_share::of_lingering().taken(),
        descriptor_limit());
    report_error("serve is pausing",
                 failure::system({EMFILE, std::system_category()}, what).exception());
  }

  void start_next_handler(endpoint_owner peer) {
    pause_ = 0ms;
    start_handler(++accepted_ < busy_after ? 0 : accepted_ % shards_.size(), std::move(peer));
  }

  // All that a handler's G does. It is no coroutine, so that each connection has one frame less.
  class handling {
   public:
    handling(server& of, std::size_t shard, endpoint_owner peer)
        : of_(of),
          taken_(of.shards_, shard, of.on_->system),
          client_(peer.ref),
          peer_(std::move(peer)) {}

    bool start(strand& self) {
      routine::of(self).in_handler = true;
      try {
        running_ = of_.handler_(std::move(peer_), taken_.draining());
      } catch (...) {
        report(failure::current());
        return true;
      }
      has_begun_ = true;
      return running_.start(self);
    }

    result<> finish() {
      result<> handled = has_begun_ ? running_.finish() : result<>();
      if (!handled.failure().is_error()) return handled;
      report(handled.failure());
      return {};
    }

   private:
    void report(const failure& why) const {
      const std::string& label = client_->label;
      const std::string who = label.empty() ? client_->name.to_string() : "a client of " + label;
      report_error("the handler for " + who + " failed", why);
    }

    server& of_;
    place taken_;
    endpoint_ref client_;  // for its name
    endpoint_owner peer_;
    task<> running_;
    bool has_begun_ = false;
  };

  void start_handler(std::size_t shard, endpoint_owner peer) {
    shards_[shard].handlers->go(handling(*this, shard, std::move(peer)));
  }

  endpoint_ref on_;
  listener_gate gate_;
  const erased_handler& handler_;
  duration drain_timeout_;
  bool closes_listener_;
  std::optional<std::size_t> most_handlers_;
  std::size_t most_at_stop_ = 0;
  const std::function<void()>& on_full_;
  const std::function<void()>& on_drain_;
  handler_shards shards_{std::min(procs(), most_shards)};
  std::size_t accepted_ = 0;  // by the lead
  std::atomic<std::size_t> helpers_ = 0;
  std::chrono::milliseconds pause_ = 0ms;
  time_point next_call_ = time_point::min();  // of on_full_
  std::optional<time_point> queue_complete_;  // written before `draining` is set
  std::atomic<bool> is_draining_ = false;
  event over_;
  bool stopped_ = false;
};

}  // namespace

acceptance::acceptance(endpoint_ref on) : io_operation(std::move(on), action::accept) {}

void acceptance::prepare_attempt() noexcept {
  data = on_->label.empty() ? &peer_ : nullptr;
  size = sizeof peer_;
}

int acceptance::attempt_pinned() noexcept {
  prepare_attempt();
  return on_->system.attempt(*this);
}

bool acceptance::try_once() noexcept {
  outcome_ = on_->use([&](io_system& /*system*/, handle /*socket*/) { return attempt_pinned(); });
  return outcome_ != -EAGAIN && !is_peers_fault(outcome_);
}

// Going through the poller would take in only one connection each time that a busy P polls.
bool acceptance::enlist() {
  expect_wait = true;
  // To find the queue empty costs accept() several times what it costs poll().
  const bool is_empty =
      on_->drained.load(std::memory_order_relaxed) && on_->attempt_now(action::readable) == -EAGAIN;
  const bool is_over = !is_empty && try_once();
  on_->drained.store(!is_over, std::memory_order_relaxed);
  return is_over;
}

bool acceptance::progress(int outcome) noexcept { return is_peers_fault(outcome); }

result<endpoint_owner> acceptance::conclude() {
  if (!succeeded()) return explain("accept on");
  endpoint_owner accepted(endpoint_ref(on_->system, handle{outcome_}, peer_));
  accepted.ref->label = on_->label;
  return result<endpoint_owner>(std::in_place, std::move(accepted));
}

task<> serve_each(endpoint_ref on, listener_gate gate, const erased_handler& handler,
                  serve_options settings) {
  if (settings.max_connections == 0U)
    throw std::invalid_argument("weft: serve_options::max_connections must not be zero");
  on->use_or_throw("serve on", [](io_system& /*system*/, handle /*socket*/) { return 0; });
  server running(std::move(on), std::move(gate), handler, settings);
  co_await running.run();
}

}  // namespace weft::detail
