// serve() is three activities:
//
//   await_stop    the only one that the caller's cancellation reaches; it sets `draining`
//   connections   shielded: accepts until `draining`, and then waits for the handlers
//   grace         shielded: `draining`, and then the drain timeout; its end cancels the handlers
#include <weft/io/listener.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <stdexcept>

#include <weft/core/attempt.h>
#include <weft/io/internal/io_system.h>
#include <weft/sched/report.h>
#include <weft/sched/scope.h>
#include <weft/sched/shield.h>
#include <weft/sched/sleep.h>
#include <weft/sched/sync/semaphore.h>
#include <weft/sched/when_all.h>

namespace weft::detail {
namespace {

using namespace std::chrono_literals;

// These belong to a connection that failed while it was queued, and not to the listener.
bool is_peers_fault(int outcome) noexcept {
  switch (-outcome) {
    case ECONNABORTED:
    case EPROTO:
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

bool is_shortage(std::error_code error) noexcept {
  return error == std::errc::too_many_files_open ||
         error == std::errc::too_many_files_open_in_system || error == std::errc::no_buffer_space ||
         error == std::errc::not_enough_memory;
}

class server {
 public:
  server(endpoint_ref on, const erased_handler& handler, const serve_options& settings)
      : on_(std::move(on)), handler_(handler), drain_timeout_(*settings.drain_timeout) {
    if (settings.max_connections) places_.emplace(*settings.max_connections);
  }

  task<> run() {
    co_await when_any(await_stop(), shield(serve_and_drain()));
    if (stopped_) throw cancelled();
  }

 private:
  task<> await_stop() {
    try {
      co_await over_.wait();
    } catch (const cancelled&) {
      stopped_ = !over_.is_set();
      draining_.set();
    }
  }

  task<> serve_and_drain() {
    const auto connections = [this](scope& handlers) -> task<> {
      co_await when_any(draining_.wait(), accept_all(handlers));
    };
    co_await when_any(with_scope(connections), grace());
    over_.set();
  }

  task<> grace() {
    co_await draining_.wait();
    co_await sleep(drain_timeout_);
  }

  task<> accept_all(scope& handlers) {
    for (std::chrono::milliseconds pause = 0ms;;) {
      if (places_) co_await places_->acquire();
      result<endpoint_owner> peer = co_await attempt(basic_accept_operation<endpoint_owner>(on_));
      if (peer) {
        pause = 0ms;
        handlers.go([this, peer = std::move(peer).value()]() mutable {
          return handle_one(std::move(peer));
        });
        continue;
      }
      free_place();
      if (peer.error() == std::errc::bad_file_descriptor) co_return;
      if (!is_shortage(peer.error())) peer.failure().raise();
      if (pause == 0ms) report_error("serve is pausing", peer.exception());
      pause = std::clamp(pause * 2, 5ms, 1000ms);
      co_await sleep(pause);
    }
  }

  task<> handle_one(endpoint_owner peer) {
    const address from = peer.ref->name;
    // A handler may also end by a cancellation of its own making.
    struct place {
      ~place() { in.free_place(); }
      server& in;
    } const taken{*this};
    const result<> handled = co_await attempt(handler_(std::move(peer), draining_));
    if (handled) co_return;
    const std::string who = on_->label.empty() ? from.to_string() : "a client of " + on_->label;
    report_error("the handler for " + who + " failed", handled.exception());
  }

  void free_place() {
    if (places_) places_->release();
  }

  endpoint_ref on_;
  const erased_handler& handler_;
  duration drain_timeout_;
  std::optional<semaphore> places_;
  event draining_;
  event over_;
  bool stopped_ = false;
};

}  // namespace

acceptance::acceptance(endpoint_ref on) : io_operation(std::move(on), action::accept) {}

// Going through the poller would take in only one connection each time that a busy P polls.
bool acceptance::enlist() {
  data = on_->label.empty() ? &peer_ : nullptr;
  size = sizeof peer_;
  outcome_ = on_->use([&](io_system& system, handle /*socket*/) { return system.attempt(*this); });
  expect_wait = true;
  return outcome_ != -EAGAIN && !is_peers_fault(outcome_);
}

bool acceptance::progress(int outcome) noexcept { return is_peers_fault(outcome); }

result<endpoint_owner> acceptance::conclude() {
  if (!succeeded()) return explain("accept on");
  endpoint_owner accepted(endpoint_ref(on_->system, handle{outcome_}, peer_));
  accepted.ref->label = on_->label;
  return result<endpoint_owner>(std::in_place, std::move(accepted));
}

task<> serve_each(endpoint_ref on, const erased_handler& handler, serve_options settings) {
  if (settings.max_connections == 0U)
    throw std::invalid_argument("weft: serve_options::max_connections must not be zero");
  on->use_or_throw("serve on", [](io_system& /*system*/, handle /*socket*/) { return 0; });
  server running(std::move(on), handler, settings);
  co_await running.run();
}

}  // namespace weft::detail
