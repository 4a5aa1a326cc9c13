// P: the right to run Gs, with the queues, timers and poller that go with it.
//
//              its M finds nothing to do
//   running ------------------------------> polling   its M sleeps on its timers and poller
//    ^  ^  |                                   |
//    |  '--|--------- rouse(), or either fires-'
//    |     |  nothing to watch, blocking(), or taken by the monitor
//    |     v
//    '--- free                                        it has no M
//     rouse(), or an M that comes back
//
// Its owner is the M that holds it. Code on that M may use the members marked "owner" only between
// two Gs or under a processor_guard, because otherwise the monitor may take the P at any moment.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include <weft/sched/executor/internal/child_deque.h>
#include <weft/sched/executor/internal/poller.h>
#include <weft/sched/executor/internal/routine.h>
#include <weft/sched/executor/internal/run_queue.h>
#include <weft/sched/internal/descriptor.h>
#include <weft/sched/time/internal/timer_heap.h>

namespace weft::detail {

class machine;

class alignas(64) processor : public list_link {
 public:
  static constexpr std::uint32_t queue_capacity = 256;
  using queue_type = run_queue<routine, queue_capacity>;
  enum class state : std::uint8_t { free, polling, running };

  processor(scheduler& home, unsigned index, std::unique_ptr<poller> io, bool shared);

  // Whether other Ps may steal from it. Until they may, its owner needs no locked instruction.
  [[nodiscard]] bool is_shared() const noexcept {
    // Pairs with the release in share().
    return shared_.load(std::memory_order_acquire);
  }
  // Owner.
  void share() noexcept { shared_.store(true, std::memory_order_release); }

  // Owner. Returns the G that was there.
  routine* swap_next(routine* replacement) noexcept {
    // Pairs with a thief's compare-and-swap.
    if (is_shared()) return run_next.exchange(replacement);
    routine* const previous = run_next.load(std::memory_order_relaxed);
    run_next.store(replacement, std::memory_order_release);  // for dump()
    return previous;
  }

  // Owner. False if the slot is taken, or others would have to be told.
  bool try_set_next(routine& woken) noexcept {
    if (is_shared() || run_next.load(std::memory_order_relaxed) != nullptr) return false;
    run_next.store(&woken, std::memory_order_release);  // for dump()
    return true;
  }

  // Owner. The G that was just woken, else the newest fork. Null if there is neither.
  routine* pop_recent() noexcept {
    if (run_next.load(std::memory_order_relaxed) != nullptr)
      if (routine* const next = swap_next(nullptr)) return next;
    return forks.pop(is_shared());
  }

  // From any thread.
  [[nodiscard]] std::size_t queued() const noexcept {
    return queue.size() + forks.size() + (run_next.load(std::memory_order_relaxed) ? 1 : 0);
  }

  // Owner, or under the scheduler's lock while it is free.
  [[nodiscard]] bool needs_watching() const noexcept {
    return timers.earliest() != time_point::max() || (io != nullptr && io->busy());
  }

  // From any thread: whether an owner that was not stuck would have something to do.
  [[nodiscard]] bool has_work(time_point now) const noexcept;

  // From any thread, which must keep the request from completing until this returns.
  void cancel_request(ticket request) noexcept { send({message::kind::cancel, request}); }
  void release_request(ticket request) noexcept { send({message::kind::release, request}); }
  // From any thread, which then sees to it that the P is attended.
  void post_eviction(const submitter& leaving) noexcept {
    post({message::kind::evict, 0, &leaving});
  }
  // Owner.
  void read_inbox() noexcept;

 private:
  std::atomic<bool> shared_;

 public:
  // Asks the owner to tend to the P before its next G. Set from any thread.
  std::atomic<bool> attention{false};
  // False once set_procs() has left it out: it serves its timers and requests, but runs no G.
  std::atomic<bool> enabled{false};
  const unsigned index;
  scheduler& home;
  counter resumes;  // Gs run, by which others tell a busy P from a stuck one

  std::atomic<routine*> run_next{nullptr};
  child_deque<routine, 64> forks;
  queue_type queue;
  timer_heap timers;
  std::unique_ptr<poller> io;
  bell doorbell;
  alarm_clock alarm;  // owner

  // The parent of the detached Gs that began here. Each P has one so that they do not contend.
  alignas(64) cancel_node root;

  // Under the scheduler's lock.
  state status = state::free;
  bool woken_to_search = false;
  bool neglected = false;  // free although there may be work: lent out, or short of a thread
  machine* owner = nullptr;
  time_point freed_at;  // if by a blocking call

 private:
  struct message {
    enum class kind : std::uint8_t { cancel, release, evict };
    kind what;
    ticket request;
    const submitter* leaving = nullptr;
  };
  WEFT_PER_THREAD void send(message sent) noexcept;
  void post(message sent) noexcept;

  std::atomic<bool> has_mail_{false};
  spinlock inbox_lock_;
  std::vector<message> inbox_;
  std::vector<message> opened_;  // owner
};

}  // namespace weft::detail
