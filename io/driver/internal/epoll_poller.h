// The epoll poller: it makes each call itself, and watches a descriptor only after that would have
// waited.
//
// A watch is one-shot and lasts as long as the wait. So a socket belongs to no P, and its reader
// and writer may wait on different ones. An endpoint has at most one request in flight each way,
// but any number of Gs may wait for another library's descriptor, so each way has a list.
#pragma once

#include <sys/epoll.h>

#include <array>
#include <concepts>
#include <memory_resource>
#include <optional>
#include <unordered_map>
#include <vector>

#include <weft/io/driver/internal/descriptor.h>
#include <weft/io/driver/internal/io_poller.h>

namespace weft::detail {

// The monitor cannot take a P while it polls, so one poll takes on only so much.
class poll_budget {
 public:
  [[nodiscard]] bool is_spent() const noexcept { return left_ <= 0; }
  void spend_on(const request& started) noexcept { left_ -= cost_of_any_call + started.size; }

 private:
  // In about the bytes that may be copied.
  static constexpr std::int64_t cost_of_any_call = 16384;
  std::int64_t left_ = std::int64_t{16} << 20U;
};

class epoll_poller : public io_poller {
 public:
  void poll(thread_io& self) noexcept override;
  void send_alone() noexcept final;
  void sleep(thread_io& self, time_point until) noexcept override;
  void interrupt() noexcept final { wake_up.set(); }
  [[nodiscard]] bool has_work() const noexcept final;

  // One of these is readable whenever sleep() would return.
  owned_descriptor epoll{epoll_create1(EPOLL_CLOEXEC), "weft: epoll_create1"};
  event_descriptor wake_up;
  timer_descriptor alarm;

 protected:
  // Opens each poll().
  void begin_poll() noexcept;
  // Gives `start` the requests that are queued, each in flight, as far as this poll's budget goes.
  void start_queued(std::invocable<index> auto start) noexcept {
    for (index left = queued(); left != 0 && !budget_.is_spent(); --left) {
      const index at = take_queued();
      if (at == none) continue;
      budget_.spend_on(*slots[at].wanted);
      start(at);
    }
  }
  // Makes a request's call. While the first tries of reads keep finding nothing, most of those are
  // left out, as if they had too.
  int attempt(request& wanted, bool is_first) noexcept;
  // For a cancelled request: that the poller is behind must not make a timeout of what had come in
  // time.
  int attempt_late(request& wanted) noexcept;
  // A sleep that leaves the events in the epoll.
  void sleep_beside_epoll(time_point until) noexcept;

  // For a request in flight that is not being watched: ends it, or has it watched.
  void advance(index at, bool tries, bool is_first) noexcept;
  [[nodiscard]] bool is_watching() const noexcept { return !watches_.empty() || has_left_watches_; }
  // Queues the requests whose descriptors are ready, after waiting for one if it `may_wait`.
  void collect(bool may_wait = false) noexcept;
  void abort(index at) noexcept override;

 private:
  // The first of each list.
  struct watch {
    index input = none;
    index output = none;
  };
  struct link {
    index previous = none;
    index next = none;
  };

  int conclude_cancelled(request& wanted) noexcept final;
  index& first_of(const request& wanted) noexcept;
  void enlist(index at) noexcept;
  void forget(index at) noexcept;
  int rearm(handle target) noexcept;
  std::optional<std::chrono::nanoseconds> set_alarm(time_point until) noexcept;
  bool watch_own_descriptors() noexcept;

  poll_budget budget_;
  bool has_left_events_ = false;  // the last collect() may have
  bool is_behind_ = false;        // the last poll did not get to all that was ready
  std::uint32_t vain_tries_ = 0;  // in a row, with those that were left out
  bool may_send_alone_ = false;
  bool has_collected_ = false;  // in a sleep, since the last poll
  bool watches_own_descriptors_ = false;

  std::pmr::unsynchronized_pool_resource memory_;
  std::pmr::unordered_map<handle, watch> watches_{&memory_};
  std::vector<link> links_;        // by slot
  bool has_left_watches_ = false;  // in the kernel, where each may yet fire once, for nobody
  std::array<epoll_event, 128> events_{};
};

}  // namespace weft::detail
