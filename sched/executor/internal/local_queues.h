// The Gs that are ready on one P, and the order in which they run.
//
// A time slice runs the G that was just woken, then the newest child of a when_all, so that a tree
// goes depth first and little of it is alive. The next slice takes the oldest G of the queue. What
// a slice leaves when it expires is set aside as one entry. Those entries join the queue a few in
// each round, so that however many there are, a G that is woken does not wait for all of them.
// Those that come of overdue children take one turn among them all, so that a tree gains no time by
// growing more paths.
//
// Only the P's owner calls these, except where noted. Any of them that queues a G may overflow into
// the global queue, and the caller then announces it.
#pragma once

#include <atomic>
#include <functional>
#include <span>
#include <vector>

#include <weft/sched/executor/internal/child_deque.h>
#include <weft/sched/executor/internal/global_queue.h>
#include <weft/sched/executor/internal/overdue_children.h>
#include <weft/sched/executor/internal/routine.h>
#include <weft/sched/executor/internal/run_queue.h>

namespace weft::detail {

class local_queues {
 public:
  static constexpr std::uint32_t capacity = 256;
  using batch = std::array<routine*, capacity>;

  local_queues(global_queue& overflow, bool shared) : shared_(shared), global_(overflow) {}

  // Whether other Ps may steal from it. Until they may, its owner needs no locked instruction.
  [[nodiscard]] bool is_shared() const noexcept { return shared_.load(std::memory_order_acquire); }
  void share() noexcept { shared_.store(true, std::memory_order_release); }

  void push(routine& added) noexcept {
    if (!queue_.push(&added)) [[unlikely]]
      shed(capacity / 2, &added);
  }
  void push_child(routine& child) noexcept { children_.push(&child); }
  // Gives the G that was to run next. On a shared P this is a fence.
  routine* swap_next(routine* woken) noexcept {
    if (!is_shared()) {
      routine* const previous = next_.load(std::memory_order_relaxed);
      next_.store(woken, std::memory_order_release);
      return previous;
    }
    swaps_.add();
    return next_.exchange(woken);
  }
  // False if the slot is taken, or others would have to be told.
  bool try_set_next(routine& woken) noexcept {
    if (is_shared() || has_next()) return false;
    next_.store(&woken, std::memory_order_release);
    return true;
  }

  // These give null if there is no such G.
  routine* pop_in_slice() noexcept {
    if (has_next())
      if (routine* const next = swap_next(nullptr)) return next;
    return children_.pop(is_shared());
  }
  routine* pop_oldest() noexcept { return queue_.pop(is_shared()); }
  routine* pop_expired() noexcept {
    routine* oldest = nullptr;
    while (oldest == nullptr && expired() != 0)
      oldest = expired_.size() != 0 ? expired_.steal() : early_.steal();
    return oldest;
  }
  // Removes a child, if it is the newest.
  [[gnu::always_inline]] bool take_back(const routine& child) noexcept {
    return children_.take_back(child, is_shared());
  }

  // `follower`, if not null, was to run next. False if no G waits, so that the slice may go on.
  bool end_slice(routine* follower, time_point now, bool began_early = false) noexcept;
  // At each checkpoint: queues some expired slices, if the last have had their turn.
  void admit_expired() noexcept;
  // Puts the Gs that `wake` queues ahead of the rest, unless that has kept the rest from a turn.
  void put_first(const std::function<void()>& wake) noexcept;
  // For an entry of the queue that is recalled with pause::join: it stands for the children that
  // end_slice() set aside. Gives the G to go on with.
  routine& resume_slice(routine& entry, bool& began_early) noexcept;

  // Takes up to `most` Gs from the global queue, and gives their number.
  std::size_t refill(std::uint32_t most, unsigned procs) noexcept;
  // Takes half of the victim's queue, or else an expired slice or its oldest child. Gives their
  // number.
  std::size_t steal_from(local_queues& victim) noexcept;
  // Takes the G that the victim has just woken, if the waker goes on running.
  std::size_t steal_next_from(local_queues& victim) noexcept;

  // From any thread.
  [[nodiscard]] bool has_next() const noexcept {
    return next_.load(std::memory_order_relaxed) != nullptr;
  }
  [[nodiscard]] std::size_t children() const noexcept { return children_.size(); }
  [[nodiscard]] std::size_t size() const noexcept {
    return queue_.size() + children() + expired() + (has_next() ? 1 : 0);
  }
  // For dump(), while no G is resumed. Each G was queued at some time during the call.
  void for_each(const std::function<void(routine&)>& visit) const;
  static void for_each_in(routine& entry, const std::function<void(routine&)>& visit);

  counter overflowed;

 private:
  [[nodiscard]] std::size_t expired() const noexcept { return expired_.size() + early_.size(); }
  void shed(std::uint32_t kept, routine* added) noexcept;
  void adopt(std::span<routine* const> taken) noexcept;

  std::atomic<bool> shared_;
  global_queue& global_;
  std::vector<routine*> stack_ = std::vector<routine*>(64);  // room for end_slice()
  std::size_t since_early_ = 0;                              // expired slices admitted
  overdue_children overdue_;
  time_point looked_at_;                   // for those
  std::atomic<std::size_t> set_aside_{0};  // trees, wherever they are queued now
  std::uint32_t admitted_ = 0, refill_due_ = 0, put_first_ = 0;  // marks of the queue

  // Thieves read these, so each has its own cache lines.
  alignas(64) std::atomic<routine*> next_{nullptr};
  counter swaps_;
  alignas(64) child_deque<routine, 64> children_;
  alignas(64) child_deque<routine, 8> expired_, early_;  // taken from oldest first
  alignas(64) run_queue<routine, capacity> queue_;
};

}  // namespace weft::detail
