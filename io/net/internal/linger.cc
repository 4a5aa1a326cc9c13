#include <weft/io/net/internal/linger.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <list>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <thread>
#include <utility>
#include <vector>

#include <weft/core/internal/fork_lock.h>
#include <weft/io/driver/internal/io_system.h>
#include <weft/io/driver/runtime.h>
#include <weft/io/net/internal/delivery.h>
#include <weft/io/net/internal/descriptor_share.h>
#include <weft/io/stream/internal/stall_watch.h>
#include <weft/sched/cancel/shield.h>
#include <weft/sched/executor/go.h>
#include <weft/sched/executor/report.h>
#include <weft/sched/internal/process.h>

namespace weft::detail {
namespace {

// A runtime that is stopping waits this long for a peer that takes nothing, and this long in all.
constexpr std::chrono::seconds short_stall_limit(1);
constexpr std::chrono::seconds stopping_time_limit(10);

// Keeps the handle of a closed socket open for as long as it lives.
class lingering_socket : public delivery {
 public:
  // Closes it. It keeps nothing if that had been done, if there is nothing to deliver, or if the
  // socket is a parent process's.
  explicit lingering_socket(endpoint_ref socket) noexcept
      : delivery(close_pinned(std::move(socket))) {}
  lingering_socket(lingering_socket&&) noexcept = default;
  ~lingering_socket() {
    if (*this) socket()->unpin();
  }

 private:
  static endpoint_ref close_pinned(endpoint_ref socket) noexcept {
    if (!socket || !socket->pin()) return {};
    if (socket->close() && socket->usage().has_output && !socket->opener.forked()) return socket;
    socket->unpin();
    return {};
  }
};

void report_loss(const delivery& ended) {
  if (const failure lost = ended.loss()) report_error("a socket was closed", lost);
}

// As a runtime that stops would, but with none.
void linger_on_this_thread(std::vector<delivery> sockets) {
  const time_point end = now() + stopping_time_limit;
  stall_watch watch(short_stall_limit, delivery::first_pause);
  for (;;) {
    std::size_t left = 0;
    for (delivery& each : sockets) {
      if (each.look()) continue;
      left += each.left();
      if (each.had_input()) watch = {short_stall_limit, delivery::first_pause};
    }
    if (left == 0 || now() >= end || watch.is_stalled(left)) break;
    std::this_thread::sleep_for(watch.pause());
  }
  for (const delivery& each : sockets) report_loss(each);
}

// The kernel's sockets that linger in the background. The process waits for them at its exit, where
// their Gs may never run again. This is never destroyed, since a socket may be a static too.
class background {
 public:
  // While it lives, its socket is listed.
  class entry {
   public:
    explicit entry(lingering_socket closed) : socket(std::move(closed)) {
      if (&socket->system != &kernel_system()) return;
      std::list<endpoint_ref>& listed = get().sockets_;
      const std::lock_guard hold(mutex_);
      place_ = listed.insert(listed.end(), socket.socket());
    }
    entry(entry&& other) noexcept
        : socket(std::move(other.socket)), place_(std::exchange(other.place_, std::nullopt)) {}
    ~entry() {
      if (!place_) return;
      const std::lock_guard hold(mutex_);
      get().sockets_.erase(*place_);
    }

    lingering_socket socket;

   private:
    std::optional<std::list<endpoint_ref>::iterator> place_;
  };

  static background& get() {
    static auto* const only = new background();
    return *only;
  }

  [[nodiscard]] bool has_ended() const noexcept { return ended_; }

  // For the sockets that are closed outside any runtime.
  runtime& for_plain_threads() {
    const std::lock_guard hold(mutex_);
    return spare_ ? *spare_ : spare_.emplace(options{.procs = 1, .io = io_kind::epoll});
  }

 private:
  background() {
    hold_across_forks<mutex_>();
    (void)std::atexit([] { get().end(); });
  }

  void end() {
    ended_ = true;
    std::unique_lock hold(mutex_);
    if (spare_ && !process_.forked()) {
      hold.unlock();
      spare_->shutdown();
      hold.lock();
    }
    // The lock keeps their Gs from closing them meanwhile.
    std::vector<delivery> left;
    for (const endpoint_ref& each : sockets_)
      if (!each->opener.forked()) left.emplace_back(each);
    linger_on_this_thread(std::move(left));
  }

  static constinit inline std::mutex mutex_;
  process_mark process_;
  std::atomic<bool> ended_ = false;
  std::list<endpoint_ref> sockets_;
  std::optional<runtime> spare_;
};

task<> linger_and_report(background::entry listed, descriptor_share::claim /*held*/) {
  delivery& socket = listed.socket;
  // What cut a write short was most likely a peer that had stalled.
  const auto limit = socket->usage().cut_short ? short_stall_limit : linger_stall_limit;
  bool stopping = false;
  try {
    co_await socket.wait(limit, time_point::max(), true);
  } catch (const cancelled&) {
    stopping = true;
  }
  if (stopping) co_await shield(socket.wait(short_stall_limit, now() + stopping_time_limit, true));
  report_loss(socket);
}

void linger_in_background(lingering_socket socket) noexcept try {
  const io_system& system = socket->system;
  const bool is_real = &system == &kernel_system();
  if (is_real && background::get().has_ended())
    return linger_on_this_thread({delivery(socket.socket())});
  descriptor_share& share = descriptor_share::of_lingering();
  if (!share.has_room(system)) {
    socket.give_up(EMFILE);
    return report_loss(socket);
  }
  const io_backend* const io = io_backend::find_current();
  task<> lingering = linger_and_report(background::entry(std::move(socket)), share.take(system));
  if (io != nullptr && &io->system() == &system)
    go(std::move(lingering));
  else if (is_real)
    background::get().for_plain_threads().go(std::move(lingering));
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  // There is no memory, or the runtime has ended. The kernel goes on sending by itself.
}

}  // namespace

void close_in_background(const endpoint_ref& socket) noexcept {
  lingering_socket closed(socket);
  // After the peer's end no input can come, so the kernel needs no help.
  if (closed && !closed->usage().peer_is_done && !closed.look())
    linger_in_background(std::move(closed));
}

task<> close_when_acknowledged(endpoint_ref socket, duration stall_limit) {
  lingering_socket closed(std::move(socket));
  if (!closed) co_return;
  try {
    if (!closed.look() && closed.missing() != 0)
      co_await closed.wait(stall_limit, time_point::max(), false);
  } catch (const cancelled&) {
    linger_in_background(std::move(closed));
    throw;
  }
  if (const failure lost = closed.loss()) lost.raise();
  if (!closed.is_over() && !closed->usage().peer_is_done) linger_in_background(std::move(closed));
}

}  // namespace weft::detail
