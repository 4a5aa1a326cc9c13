// The loop in which an M runs Gs.
//
// It prefers what is hot: the G that follows from the last one (a fork's child or parent), then the
// one just woken, then the newest fork, then its P's queue. Every 61st choice is a beat, at which
// timers, I/O, the global queue and the P's own queue get their turn whatever else is ready.
#include <weft/sched/executor/internal/machine.h>

#include <utility>

#include <weft/sched/diagnostics/internal/observer.h>
#include <weft/sched/executor/internal/child.h>
#include <weft/sched/executor/internal/exit_guard.h>
#include <weft/sched/executor/internal/scheduler.h>
#include <weft/sched/executor/internal/spawned.h>
#include <weft/sched/waiter.h>

namespace weft::detail {

namespace {

struct unrecorded_turn {
  unrecorded_turn(const machine& /*runner*/, const routine& /*resumed*/) noexcept {}
};

}  // namespace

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
[[gnu::always_inline]] inline routine* machine::after_fork(processor& mine,
                                                           routine& parent) noexcept {
  routine* child = parent.next;
  if (child->next == nullptr) [[unlikely]]
    return child;
  do {
    // A thief may run it, and write its link, as soon as it is pushed.
    routine* const pushed = std::exchange(child, child->next);
    if (!mine.forks.push(pushed)) [[unlikely]]
      enqueue(*pushed);
  } while (child->next != nullptr);
  if (mine.is_shared()) home.announce_work();
  return child;
}

// Returns a sibling, the parent, or null.
[[gnu::always_inline]] inline routine* machine::after_child(processor* mine,
                                                            routine& ended) noexcept {
  return static_cast<child_routine&>(ended).join(
      [mine](const routine& sibling) {
        return mine != nullptr && mine->forks.take_back(sibling, mine->is_shared());
      },
      [this](std::size_t children) { counted.forked.add(children); });
}

[[gnu::always_inline]] inline routine* machine::after_end(routine& ended) noexcept {
  static_cast<spawned&>(ended).retire();
  counted.finished.add();
  return enter() ? nullptr : rejoin(nullptr);
}

// The P was taken while the G ran, so its pause may have to be dealt with by another M.
routine* machine::after_stall(routine& paused) noexcept {
  if (paused.paused != strand::pause::join) {
    paused.recall();
    return rejoin(&paused);
  }
  routine* child = paused.next;
  while (child->next != nullptr) home.inject(*std::exchange(child, child->next));
  return rejoin(child);
}

template <bool Observed>
[[gnu::always_inline]] inline strand::pause machine::take_turn(processor& mine,
                                                               routine& chosen) noexcept {
  mine.resumes.add();
  chosen.waiting = nullptr;
  weft_thread_state.running = &chosen;
  [[maybe_unused]] const std::conditional_t<Observed, recorded_turn, unrecorded_turn> turn(*this,
                                                                                           chosen);
  leave();
  const strand::pause why = chosen.advance();
  if (why == strand::pause::end) chosen.locals.clear();
  return why;
}

// What choose() and execute() do for a follower, if there is no more to it than counting.
[[gnu::always_inline]] inline bool machine::go_straight_to(processor& mine,
                                                           routine& follower) noexcept {
  running_.store(&follower, std::memory_order_release);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (observed.load(std::memory_order_acquire) || mine.attention.load(std::memory_order_relaxed) ||
      until_beat_ == 1) [[unlikely]]
    return false;
  --until_beat_;
  return true;
}

// It stays in this loop from parent to child, sibling and parent again, which share an origin.
template <bool Observed>
[[gnu::always_inline]] inline routine* machine::resume(routine& chosen) noexcept {
  if (chosen.is_recalled()) [[unlikely]] {
    if (chosen.paused == strand::pause::yield) chosen.end_recall();
    return after_pause(chosen);
  }

  origin_.store(chosen.origin, std::memory_order_relaxed);
  processor& mine = *processor_;
  routine* next = &chosen;
  do {
    routine& current = *next;
    const strand::pause why = take_turn<Observed>(mine, current);
    if (why == strand::pause::end && current.is_child) {
      if (!enter()) [[unlikely]] {
        weft_thread_state.running = nullptr;
        return rejoin(after_child(nullptr, current));
      }
      next = after_child(&mine, current);
      if (next == nullptr || next->is_recalled()) [[unlikely]]
        break;
    } else if (why == strand::pause::join && enter()) {
      next = after_fork(mine, current);
    } else {
      weft_thread_state.running = nullptr;
      if (why == strand::pause::end) return after_end(current);
      return enter() ? after_pause(current) : after_stall(current);
    }
  } while (!Observed && go_straight_to(mine, *next));
  weft_thread_state.running = nullptr;
  return next;
}

[[gnu::noinline]] routine* machine::execute_observed(routine& offered) noexcept {
  return resume<true>(home.observer().admit(*this, offered));
}

// Every G must come by here, or by go_straight_to(), to be resumed: see observer.h.
[[gnu::always_inline]] inline routine* machine::execute(routine& chosen) noexcept {
  running_.store(&chosen, std::memory_order_release);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  // Pairs with the release in observer::tell_machines().
  if (observed.load(std::memory_order_acquire)) [[unlikely]]
    return execute_observed(chosen);
  return resume<false>(chosen);
}

bool machine::run(bool patient) noexcept {
  const exit_guard until_return(home);
  outer_ = std::exchange(here, this);
  strand* const outer_strand = std::exchange(my_thread().running, nullptr);
  own_context.floats.save();
  patient_ = patient;
  leaving_ = false;
  beats_ = 0;
  for (routine* next = find_work(); next != nullptr;) next = choose(execute(*next));
  my_thread().running = outer_strand;
  here = outer_;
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

[[gnu::noinline]] void machine::push_next(routine& woken) noexcept {
  routine* displaced = &woken;
  if (const processor_guard guard(*this); guard) [[likely]] {
    if (tending_) return enqueue(woken);
    displaced = processor_->swap_next(&woken);
  }
  if (displaced != nullptr)
    push_back(*displaced);
  else if (processor_->is_shared())
    home.wake_searcher();  // the swap was the fence
}

void machine::push_back(routine& added) noexcept {
  if (!has_processor()) [[unlikely]]
    return home.inject(added);
  bool fits = false;
  if (const processor_guard guard(*this); guard) [[likely]]
    fits = processor_->queue.push(&added);
  if (!fits) [[unlikely]]
    overflow(added);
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

// A G must not wait for the scheduler's lock under a guard. The monitor holds that lock when it
// tries to take a P, so it would never get that of a G that keeps starting others.
void machine::overflow(routine& added) noexcept {
  processor::queue_type::half room;
  std::span<routine*> moved;
  if (const processor_guard guard(*this); guard) moved = processor_->queue.take_half(room);
  counted.overflowed.add(moved.size() + 1);
  home.inject(moved);
  home.inject(added);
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
  return running == current_strand() ? running : nullptr;
}

// The usual case of push_next(), from a G, with no call and no locked instruction.
[[gnu::always_inline]] inline bool machine::try_push_next(routine& woken) noexcept {
  if (!in_users_code()) return false;
  const bool pushed = enter_undisputed() && processor_->try_set_next(woken);
  leave();
  return pushed;
}

void ready(routine& woken) noexcept {
  WEFT_THIS_THREAD();
  machine* const self = machine::here;
  if (self == nullptr || &self->home != woken.home) [[unlikely]]
    woken.home->inject(woken);
  else if (!self->try_push_next(woken))
    self->push_next(woken);
}

}  // namespace weft::detail
