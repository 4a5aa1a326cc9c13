// The thread that keeps one G from stalling the others. While any P is running it looks at each M a
// few times in every options::stall_limit; while none is, it sleeps. It reads atomics, and locks
// only to act.
//
// - A P goes to another M, if work waits, once its M has been in one G for the limit. After that,
//   or after slow turns for twice as long, a G that blocks loses it at once: so blockers do not
//   add up.
// - The same for a blocking call that is no longer short.
// - A running P is asked for a checkpoint. If it cannot, an idle P is asked to fire its timers.
// - The throttle is told how many Gs compute without a P.
// - Stacks that the Ms have kept after a burst, and not needed again, go back to the system.
#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <thread>
#include <vector>

#include <weft/sched/executor/internal/thread_activity.h>
#include <weft/sched/executor/internal/thread_pool.h>
#include <weft/sched/executor/internal/throttle.h>

namespace weft::detail {

class machine;
class processor;
class scheduler;

class monitor {
 public:
  // It calls `retry` at each look, and stays awake while that gives true.
  monitor(scheduler& home, thread_pool& pool, std::function<bool()> retry);

  void wake() noexcept { alarm_.unpark(); }
  // After taking a P out of the idle set.
  void notice_activity() noexcept {
    if (asleep_.load() && asleep_.exchange(false)) wake();
  }
  // Ends its thread.
  void stop() noexcept;

  [[nodiscard]] detail::throttle& throttle() noexcept { return throttle_; }
  [[nodiscard]] std::uint64_t handoffs() const noexcept { return handoffs_.get(); }

 private:
  // What is known of the turn that an M was last seen in.
  struct turn {
    std::uint64_t number = 0;
    time_point since;
    const void* g = nullptr;
    std::source_location origin;
    thread_activity activity;
    throttle::site site = 0;  // while it is computing
    bool handed_off = false;
    bool reported = false;
    bool computing = false;  // without a P
  };
  enum class handoff : std::uint8_t { done, missed, refused };
  // Since a P last kept up with its work.
  struct backlog {
    time_point slow_since;
    std::optional<time_point> handed_off_at;
    bool by_blocker = false;
  };

  void run() noexcept;
  bool look() noexcept;
  void check_owner(machine& owner, turn& seen, std::uint64_t turns_since) noexcept;
  void check_stalled(machine& stalled, turn& seen) noexcept;
  void check_timers(processor& stuck) noexcept;
  [[nodiscard]] bool has_waiting_work(machine& owner, const processor& held) const noexcept;
  handoff hand_off(machine& owner, turn& seen, bool computing) noexcept;
  void set_computing(const machine& stalled, turn& seen, bool computing) noexcept;
  void update_throttle() noexcept;
  void report(turn& seen, bool computing) noexcept;

  scheduler& home_;
  thread_pool& pool_;
  const std::function<bool()> retry_;
  const std::chrono::nanoseconds limit_;
  const std::chrono::nanoseconds period_;
  detail::throttle throttle_;
  counter handoffs_;
  parker alarm_;
  std::atomic<bool> stopped_{false};

  std::vector<turn> turns_;        // by M
  std::vector<backlog> backlogs_;  // by P
  std::size_t computing_ = 0;
  time_point now_, last_look_, next_look_, hurried_until_;
  bool needed_ = false;

  alignas(64) std::atomic<bool> asleep_{true};
  std::thread thread_;
};

}  // namespace weft::detail
