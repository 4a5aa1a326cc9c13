// The loop in which an M runs Gs.
//
// It prefers what is hot: the G that follows from the last one (a fork's child or parent), then the
// one just woken, then the newest fork, then its P's queue. Every 61st choice is a beat, at which
// timers, I/O, the global queue and the P's own queue get their turn whatever else is ready.
#include <weft/sched/internal/machine.h>

#include <utility>

#include <weft/sched/diagnostics/observer.h>
#include <weft/sched/internal/fork.h>
#include <weft/sched/internal/scheduler.h>
#include <weft/sched/internal/spawned.h>
#include <weft/sched/waiter.h>

namespace weft::detail {

constinit thread_local machine* machine::here = nullptr;

machine::machine(scheduler& home, processor& first) noexcept
    : home(home),
      observed(home.observer().wants_machines()),
      when_held_(home.can_fence_threads() ? tenure::held : tenure::fenced),
      random_(static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(this))),
      processor_(&first) {}

[[gnu::always_inline]] inline void machine::enqueue(routine& added) noexcept {
  assert(!in_users_code() && has_processor());
  if (!processor_->queue.push(&added)) [[unlikely]]
    overflow(added);
}

// The first half of the wake-up protocol: see scheduler.h.
[[gnu::always_inline]] inline void machine::announce() noexcept {
  if (processor_->is_shared()) home.announce_work();
}

[[gnu::always_inline]] inline routine* machine::choose(routine* follower) noexcept {
  if (!has_processor()) [[unlikely]] {
    assert(follower == nullptr);
    return find_work();
  }
  processor& mine = *processor_;
  if (--until_beat_ == 0 || mine.attention.load(std::memory_order_relaxed)) [[unlikely]]
    return choose_at_beat(follower);
  if (follower != nullptr) return follower;
  if (routine* const recent = mine.pop_recent()) return recent;
  queue_served_ = true;
  if (routine* const oldest = mine.queue.pop(mine.is_shared())) return oldest;
  return find_work();
}

// Returns the G that follows from it, if any.
[[gnu::always_inline]] inline routine* machine::after_pause(routine& paused) noexcept {
  if (paused.paused == strand::pause::yield) {
    enqueue(paused);
    if (processor_->is_shared() && processor_->queued() > 1) home.announce_work();
    return nullptr;
  }
  if (paused.paused == strand::pause::arm) {
    paused.paused = strand::pause::park;
    paused.waiting->arm(*this);
  }
  // Arming a blocking call may have cost the M its P, but then the G cannot be woken yet.
  if (paused.settle()) return &paused;
  counted.parked.add();
  return nullptr;
}

// Returns its first child.
[[gnu::always_inline]] inline routine* machine::after_fork(routine& parent) noexcept {
  routine* child = parent.next;
  if (child->next == nullptr) return child;
  do {
    // A thief may run it, and write its link, as soon as it is pushed.
    routine* const pushed = std::exchange(child, child->next);
    if (!processor_->forks.push(pushed)) [[unlikely]]
      enqueue(*pushed);
  } while (child->next != nullptr);
  announce();
  return child;
}

[[gnu::always_inline]] inline routine* machine::after_end(routine& ended) noexcept {
  if (!ended.is_child) {
    static_cast<spawned&>(ended).retire();
    counted.finished.add();
    return enter() ? nullptr : rejoin(nullptr);
  }
  counted.forked.add();
  const bool holds = enter();
  routine* const follower = static_cast<forked&>(ended).join([&](const routine& sibling) {
    processor& mine = *processor_;
    return holds && mine.forks.peek() == &sibling && mine.forks.pop(mine.is_shared()) != nullptr;
  });
  return holds ? follower : rejoin(follower);
}

// The P was taken while the G ran, so its pause may have to be dealt with by another M.
routine* machine::after_stall(routine& paused) noexcept {
  if (paused.paused != strand::pause::fork) {
    paused.recall();
    return rejoin(&paused);
  }
  routine* child = paused.next;
  while (child->next != nullptr) home.inject(*std::exchange(child, child->next));
  return rejoin(child);
}

template <bool Observed>
[[gnu::always_inline]] inline routine* machine::resume(routine& chosen) noexcept {
  if (chosen.is_recalled()) [[unlikely]] {
    if (chosen.paused == strand::pause::yield) chosen.end_recall();
    return after_pause(chosen);
  }

  processor_->resumes.add();
  origin_.store(chosen.origin, std::memory_order_relaxed);
  chosen.waiting = nullptr;
  running_strand = &chosen;
  if constexpr (Observed) {
    const recorded_turn turn(*this, chosen);
    leave();
    chosen.advance();
  } else {
    leave();
    chosen.advance();
  }
  running_strand = nullptr;

  if (chosen.paused == strand::pause::end) return after_end(chosen);
  if (!enter()) [[unlikely]]
    return after_stall(chosen);
  return chosen.paused == strand::pause::fork ? after_fork(chosen) : after_pause(chosen);
}

[[gnu::noinline]] routine* machine::execute_observed(routine& offered) noexcept {
  return resume<true>(home.observer().admit(*this, offered));
}

// Every G must come by here to be resumed: see observer.h.
[[gnu::always_inline]] inline routine* machine::execute(routine& chosen) noexcept {
  running_.store(&chosen, std::memory_order_release);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  // Pairs with the release in observer::tell_machines().
  if (observed.load(std::memory_order_acquire)) [[unlikely]]
    return execute_observed(chosen);
  return resume<false>(chosen);
}

bool machine::run(bool patient) noexcept {
  machine* const outer = std::exchange(here, this);
  strand* const outer_strand = std::exchange(running_strand, nullptr);
  patient_ = patient;
  leaving_ = false;
  beats_ = 0;
  for (routine* next = find_work(); next != nullptr;) next = choose(execute(*next));
  running_strand = outer_strand;
  here = outer;
  return !leaving_;
}

routine* machine::choose_at_beat(routine* follower) noexcept {
  processor& mine = *processor_;
  tend();
  if (leaving_ || !mine.enabled.load(std::memory_order_relaxed)) {
    if (follower != nullptr) enqueue(*follower);
    return find_work();
  }

  refill_from_global(beat / 2);
  routine* chosen = nullptr;
  if (!std::exchange(queue_served_, false)) {
    chosen = mine.queue.pop(mine.is_shared());
    // Gs that wake each other have had their turn, and have kept the forks from theirs.
    if (routine* const woken = mine.swap_next(nullptr)) {
      if (routine* const fork = mine.forks.pop(mine.is_shared())) enqueue(*fork);
      enqueue(*woken);
    }
  }
  if (chosen == nullptr)
    chosen = follower != nullptr ? follower : pop_local();
  else if (follower != nullptr)
    push_fork(*follower);
  if (chosen == nullptr) return find_work();
  if (mine.queued() != 0) announce();
  return chosen;
}

// Serves the P's mail, poller and timers. Those they wake go to the back of its queue, unannounced:
// if there is only one, this M is about to run it.
void machine::tend() noexcept {
  processor& mine = *processor_;
  until_beat_ = beat;
  // An event loop that drives the runtime must get its turn too.
  constexpr std::uint32_t beats_in_a_turn = 16;
  if (!patient_ && ++beats_ == beats_in_a_turn) leaving_ = true;

  // Pairs with the release in scheduler::attend().
  if (mine.attention.load(std::memory_order_relaxed) &&
      mine.attention.exchange(false, std::memory_order_acquire)) {
    mine.read_inbox();
    if (home.procs() > 1) share_processor();
  }
  tending_ = true;
  if (mine.io != nullptr) mine.io->poll(requests);
  if (mine.timers.earliest() != time_point::max())
    mine.timers.fire_due(home.backend().now(), processor::queue_capacity / 2);
  tending_ = false;
}

routine* machine::rejoin(routine* follower) noexcept {
  if (home.forked()) die(forked_message);
  if (home.rejoin(*this) || follower == nullptr) return follower;
  home.inject(*follower);
  return nullptr;
}

void machine::push_next(routine& woken) noexcept {
  if (tending_) {
    enqueue(woken);
    return;
  }
  if (routine* const displaced = processor_->swap_next(&woken)) {
    push_back(*displaced);
  } else if (processor_->is_shared()) {
    home.wake_searcher();  // the swap was the fence
  }
}

void machine::push_back(routine& added) noexcept {
  enqueue(added);
  announce();
}

void machine::push_fork(routine& child) noexcept {
  if (!processor_->forks.push(&child)) [[unlikely]]
    enqueue(child);
  announce();
}

void machine::share_processor() noexcept {
  if (processor_->is_shared()) return;
  processor_->share();
  if (processor_->queued() != 0) announce();
}

void machine::overflow(routine& added) noexcept {
  processor::queue_type::half room;
  routine_chain moved;
  for (routine* const each : processor_->queue.take_half(room)) moved.append(*each);
  moved.append(added);
  counted.overflowed.add(moved.size);
  home.inject(moved);
}

void machine::acquire(processor& taken) noexcept {
  processor_ = &taken;
  tenure_.store(when_held_, std::memory_order_relaxed);
}

bool machine::dispute() noexcept {
  full_fence();
  tenure seen = tenure_.load(std::memory_order_relaxed);
  if (seen == tenure::contested && tenure_.compare_exchange_strong(seen, when_held_)) return true;
  return seen != tenure::lost;
}

bool machine::seize() noexcept {
  tenure_.store(tenure::contested);
  full_fence();
  const bool fenced = when_held_ == tenure::fenced || fence_all_threads();
  const bool outside = fenced && !inside_.load(std::memory_order_acquire);
  tenure contested = tenure::contested;
  return tenure_.compare_exchange_strong(contested, outside ? tenure::lost : when_held_) && outside;
}

void machine::leave_behind() noexcept {
  if (here == nullptr) return;
  if (routine* const caller = current_routine()) caller->left_behind = true;
  std::exchange(here, nullptr)->release();
}

void machine::add_counts_to(statistics& sum) const noexcept {
  const std::uint64_t forked = counted.forked.get();
  sum.spawned += counted.spawned.get() + forked;
  sum.finished += forked;
  sum.parked += counted.parked.get();
  sum.stolen += counted.stolen.get();
  sum.overflowed += counted.overflowed.get();
  sum.from_global += counted.from_global.get();
  sum.io_requests += requests.flushed.get();
  sum.io_flushes += requests.flushes.get();
}

routine* current_routine() noexcept {
  WEFT_THIS_THREAD();
  routine* const running = machine::here != nullptr ? machine::here->running() : nullptr;
  return running == running_strand ? running : nullptr;
}

void ready(routine& woken) noexcept {
  WEFT_THIS_THREAD();
  machine* const self = machine::here;
  if (self != nullptr && &self->home == woken.home) [[likely]] {
    if (const processor_guard guard(*self); guard) [[likely]] {
      self->push_next(woken);
      return;
    }
  }
  woken.home->inject(woken);
}

}  // namespace weft::detail
