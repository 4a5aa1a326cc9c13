// Keeps computing Gs from breeding threads, without stopping the Gs that run briefly.
//
// Nothing can preempt a G, so each one that computes takes a thread, and nothing tells beforehand
// which will. The best guess is its site: where it was started, and the code that it is about to
// resume. Once enough Gs compute without a P, others from their sites are deferred, and are let go
// as those end. All other Gs run as usual.
//
// The guess may be wrong, and the computing Gs may even wait for one that is deferred. So while
// none of them ends, the rest are tried after all: soon if they never were, and else ever more
// rarely.
#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <functional>
#include <vector>

#include <weft/sched/executor/internal/routine.h>
#include <weft/sched/executor/internal/shared_lock.h>
#include <weft/sched/time/clock.h>

namespace weft::detail {

class throttle {
 public:
  using site = std::uint64_t;  // zero is unknown

  // Its waits are multiples of `unit`. While `ceiling` Gs compute, none is tried.
  throttle(std::chrono::nanoseconds unit, std::size_t ceiling) : unit_(unit), ceiling_(ceiling) {}

  static site site_of(const routine& paused) noexcept;

  // From any thread.
  [[nodiscard]] bool suspects(site from) const noexcept {
    return from != 0 && suspects_[from % slots].load(std::memory_order_relaxed) == from;
  }
  // By an M that is about to resume the G. True if it must not.
  bool defer(routine& paused, site from) noexcept;
  void for_each(const std::function<void(routine&)>& visit);
  [[nodiscard]] std::size_t size() const noexcept { return size_.load(std::memory_order_relaxed); }

  // By the monitor. One more G is computing without a P.
  void suspect(site from, time_point now) noexcept;
  // One of those has stopped. Once all from a site have, its Gs are let go and no longer deferred.
  void note_stop(site from) noexcept { any_site_stopped_ |= --computing_from_[from % slots] == 0; }
  // Tells it how many are, and how many may. Gives the Gs to queue again.
  std::vector<routine*> update(std::size_t computing, std::size_t limit, time_point now) noexcept;
  // Whether Ms should call defer().
  [[nodiscard]] bool is_active() const noexcept { return active_; }

 private:
  struct entry {
    routine* paused;
    site from;
    bool is_fresh;  // it has not been let go before
  };

  static constexpr std::size_t slots = 127;

  [[nodiscard]] bool is_computing(site from) const noexcept {
    return computing_from_[from % slots].load(std::memory_order_relaxed) != 0;
  }

  const std::chrono::nanoseconds unit_;
  const std::size_t ceiling_;
  std::array<std::atomic<site>, slots> suspects_{};
  std::array<std::atomic<std::uint32_t>, slots> computing_from_{};
  std::atomic<bool> closed_{false};
  std::atomic<std::size_t> size_{0};
  shared_lock lock_;
  std::deque<entry> deferred_ WEFT_GUARDED_BY(lock_);

  std::atomic<bool> active_{false};
  std::size_t computing_ = 0;
  std::size_t burst_ = 1;  // grows while the Gs that are let go prove brief
  std::size_t let_go_ = 0;
  unsigned retries_ = 0;
  bool any_site_stopped_ = false;
  time_point changed_at_;
};

}  // namespace weft::detail
