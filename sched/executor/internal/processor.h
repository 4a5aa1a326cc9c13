// P: the right to run Gs, with the queues, timers and poller that go with it.
//
// It is running, or in the idle_set, or for a moment on its way from one M to another. Its owner is
// the M that holds it. Code on that M may use the queues and the poller only between two Gs or
// under a processor_guard, because otherwise the monitor may take the P at any moment.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include <weft/sched/executor/internal/local_queues.h>
#include <weft/sched/executor/internal/poller.h>
#include <weft/sched/time/internal/timer_heap.h>

namespace weft::detail {

class alignas(64) processor {
 public:
  processor(scheduler& home, unsigned index, global_queue& overflow, bool shared)
      : index(index), home(home), queues(overflow, shared) {
    root.open_root();
  }

  [[nodiscard]] poller& io() const noexcept { return *io_.load(std::memory_order_acquire); }
  void use(std::unique_ptr<poller> next) {
    next->serve(*this);
    io_.store(pollers_.emplace_back(std::move(next)).get(), std::memory_order_release);
  }

  // By the owner: whether it must keep an M while it is idle.
  [[nodiscard]] bool needs_watching() const noexcept {
    return timers.earliest() != time_point::max() || io().busy();
  }

  // Asks the owner for a checkpoint before its next G. Set from any thread.
  std::atomic<bool> poll_requested{false};
  // Its owner is in a long turn, so whoever searches may fire its timers. Set by the monitor.
  std::atomic<bool> timers_overdue{false};
  bool was_seized = false;  // from its last owner, and not polled since
  const unsigned index;
  scheduler& home;

 private:
  std::atomic<poller*> io_{nullptr};
  std::vector<std::unique_ptr<poller>> pollers_;  // one that was replaced may yet be interrupted

 public:
  local_queues queues;
  alignas(64) timer_heap timers;
  // The parent of the detached Gs that began here. Each P has one so that they do not contend.
  alignas(64) cancel_node root;
};

}  // namespace weft::detail
