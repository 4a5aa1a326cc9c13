// The loop in which an M runs Gs. local_queues.h gives their order, and time_slice.h their time. At
// each checkpoint, timers, I/O and the global queue get their turn whatever else is ready.
#include <weft/sched/executor/internal/machine.h>

#include <unistd.h>

#include <utility>

#include <weft/core/context/internal/stack.h>
#include <weft/sched/executor/internal/child.h>
#include <weft/sched/executor/internal/scheduler.h>
#include <weft/sched/executor/internal/spawned.h>

namespace weft::detail {

constinit thread_local machine* machine::here = nullptr;

machine::machine(scheduler& home)
    : home(home),
      io(home.backend().make_thread_io()),
      when_held_(home.can_fence_threads() ? tenure::held : tenure::fenced),
      processor_(home.processors()[0].get()),
      random_(static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(this))),
      held_(processor_) {}

[[gnu::always_inline]] inline void machine::announce() noexcept {
  if (processor_->queues.is_shared()) home.announce_work();
}

[[gnu::always_inline]] inline routine* machine::choose(routine* follower) noexcept {
  if (!has_processor()) [[unlikely]] {
    assert(follower == nullptr);
    return find_work();
  }
  processor& mine = *processor_;
  if (slice_.count_turn() || mine.poll_requested.load(relaxed)) [[unlikely]]
    return choose_at_checkpoint(follower);
  if (follower != nullptr) return follower;
  if (routine* const recent = mine.queues.pop_in_slice()) return recent;
  slice_.begin();
  if (routine* const oldest = mine.queues.pop_oldest()) return oldest;
  return find_work();
}

// Returns the G that follows from it, if any.
[[gnu::always_inline]] inline routine* machine::after_pause(routine& paused) noexcept {
  if (paused.paused == strand::pause::yield) {
    local_queues& queues = processor_->queues;
    queues.push(paused);
    if (queues.is_shared() && queues.size() > 1) home.announce_work();
    return nullptr;
  }
  const bool arms = paused.paused == strand::pause::arm;
  if (arms) {
    paused.paused = strand::pause::park;
    paused.waiting->arm(*this);
  }
  if (paused.settle()) [[unlikely]]
    return &paused;
  counted.parked.add();
  if (arms && call_ != nullptr) [[unlikely]]
    return run_calls();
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
    mine.queues.push_child(*std::exchange(child, child->next));
  } while (child->next != nullptr);
  if (mine.queues.is_shared()) home.announce_work();
  return child;
}

// Returns a sibling, the parent, or null.
[[gnu::always_inline]] inline routine* machine::after_child(processor* mine,
                                                            routine& ended) noexcept {
  return static_cast<child_routine&>(ended).join(
      [mine](const routine& sibling) __attribute__((always_inline)) {
        return mine != nullptr && mine->queues.take_back(sibling);
      },
      [this](std::size_t children) { counted.children.add(children); });
}

// For a G that is not to be resumed here and now.
[[gnu::noinline]] routine* machine::after_recall(routine& recalled) noexcept {
  if (!recalled.state.is_recalled()) return pass_to_own_thread(recalled), nullptr;
  if (recalled.paused == strand::pause::join) {
    routine& follower = processor_->queues.resume_slice(recalled, slice_.began_early);
    running_.store(&follower, std::memory_order_release);
    announce();
    return &follower;
  }
  if (recalled.paused == strand::pause::yield) recalled.state.end_recall();
  return after_pause(recalled);
}

// What choose() and execute() do for a follower, if there is no more to it than counting.
[[gnu::always_inline]] inline bool machine::go_straight_to(processor& mine,
                                                           routine& follower) noexcept {
  running_.store(&follower, std::memory_order_release);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  return __builtin_expect(
      !home.is_intercepted() && !mine.poll_requested.load(relaxed) && slice_.try_count_turn(),
      true);
}

// It stays in this loop from parent to child, sibling and parent again, which share an origin.
template <bool Intercepted>
[[gnu::always_inline]] inline routine* machine::resume(routine& chosen) noexcept {
  if (chosen.state.is_recalled() || (chosen.is_pinned && &chosen != pinned_)) [[unlikely]]
    return after_recall(chosen);

  origin_.store(chosen.origin, relaxed);
  processor& mine = *processor_;
  routine* next = &chosen;
  do {
    routine& current = *next;
    counted.turns.add();
    weft_thread_state.running = &current;
    leave();
    strand::pause why{};
    if constexpr (Intercepted)
      why = home.hooks() != nullptr ? home.hooks()->run_turn(place(), current) : current.run();
    else
      why = current.run();
    if (why == strand::pause::end && current.is_child) {
      if (!enter_undisputed() && !keeps_processor(nullptr)) [[unlikely]] {
        weft_thread_state.running = nullptr;
        return rejoin(after_child(nullptr, current));
      }
      next = after_child(&mine, current);
      if (next == nullptr || next->state.is_recalled()) [[unlikely]]
        break;
    } else if (why == strand::pause::join && (enter_undisputed() || keeps_processor(&current))) {
      next = after_fork(mine, current);
    } else {
      weft_thread_state.running = nullptr;
      if (why != strand::pause::end)
        return enter_undisputed() || keeps_processor(&current) ? after_pause(current)
                                                               : after_stall(current);
      static_cast<spawned&>(current).retire();
      counted.finished.add();
      return enter_undisputed() || keeps_processor(nullptr) ? nullptr : rejoin(nullptr);
    }
  } while (!Intercepted && go_straight_to(mine, *next));
  weft_thread_state.running = nullptr;
  return next;
}

[[gnu::noinline]] routine* machine::execute_intercepted(routine& offered) noexcept {
  hooks* const watching = home.hooks();
  routine& chosen = watching != nullptr ? watching->choose(place(), offered) : offered;
  running_.store(&chosen, std::memory_order_release);
  throttle* const limit = home.driver().throttle();
  if (limit != nullptr && !chosen.state.is_recalled() && !chosen.is_pinned) {
    const throttle::site from = throttle::site_of(chosen);
    if (limit->defer(chosen, from)) return nullptr;
    site_.store(from, relaxed);
  }
  routine* const follower = resume<true>(chosen);
  site_.store(0, relaxed);
  return follower;
}

// Every G must come by here, or by go_straight_to(), to be resumed: a dump relies on it.
[[gnu::always_inline]] inline routine* machine::execute(routine& chosen) noexcept {
  running_.store(&chosen, std::memory_order_release);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (home.is_intercepted()) [[unlikely]]
    return execute_intercepted(chosen);
  return resume<false>(chosen);
}

bool machine::run(bool may_sleep) noexcept {
  const exit_guard until_return(home);
  outer_ = std::exchange(here, this);
  strand* const outer_strand = std::exchange(my_thread().running, nullptr);
  own_context.floats.save();
  may_sleep_ = may_sleep;
  leaving_ = false;
  polls_ = 0;
  stop_polling();
  for (routine* next = find_work(); next != nullptr;) next = choose(execute(*next));
  my_thread().running = outer_strand;
  here = outer_;
  return !leaving_;
}

void machine::work() noexcept {
  thread_.store(gettid(), relaxed);
  keep_surplus_stacks(true);  // the monitor trims them
  run(true);
  keep_surplus_stacks(false);
  release();
  io->close();
}

void machine::leave_loop() noexcept {
  leaving_ = true;
  processor_->poll_requested.store(true, relaxed);
}

routine* machine::choose_at_checkpoint(routine* follower) noexcept {
  local_queues& queues = processor_->queues;
  const bool is_new = slice_.skip_check();
  poll_events();
  if (leaving_ || processor_->index >= home.procs()) {
    // An event loop's next call goes on with the same slice.
    if (routine* const woken = follower != nullptr ? queues.swap_next(follower) : nullptr)
      queues.push(*woken);
    return find_work();
  }
  refill(time_slice::usual_turns / 2);
  queues.admit_expired();
  const time_point now = is_new ? time_point() : home.backend().now();
  if (!is_new && slice_.is_over(now, queues.children()) &&
      queues.end_slice(follower, now, slice_.began_early)) {
    slice_.begin_timed();
    follower = queues.pop_oldest();
  }
  if (follower == nullptr) follower = pop_local();
  if (follower == nullptr) return find_work();
  if (queues.size() != 0) announce();
  return follower;
}

// The Gs that this wakes go to the back of the queue, unannounced: if there is only one, this M is
// about to run it.
void machine::poll_events() noexcept {
  processor& mine = *processor_;
  // An event loop that drives the runtime must get its turn too.
  constexpr std::uint32_t polls_in_a_turn = 16;
  if (!may_sleep_ && ++polls_ == polls_in_a_turn) leaving_ = true;

  // If a poll was requested, it follows the writer's turn.
  if (mine.queues.size() == 0 && mine.index < home.procs() && send_alone()) return;

  const auto deliver = [&] {
    delivering_ = true;
    mine.io().poll(*io);
    if (mine.timers.earliest() != time_point::max())
      mine.timers.fire_due(home.backend().now(), local_queues::capacity / 2);
    delivering_ = false;
  };
  if (!mine.poll_requested.load(relaxed) || !mine.poll_requested.exchange(false)) return deliver();
  if (mine.timers_overdue.load(relaxed)) mine.timers_overdue = false;
  if (home.procs() > 1) share_processor();
  // Behind a G that stalled there may be many more of its kind.
  std::exchange(mine.was_seized, false) ? mine.queues.put_first(deliver) : deliver();
}

// True if that made a G ready.
bool machine::send_alone() noexcept {
  delivering_ = true;
  processor_->io().send_alone();
  delivering_ = false;
  return processor_->queues.size() != 0;
}

[[gnu::noinline]] void machine::push_next(routine& woken) noexcept {
  routine* displaced = &woken;
  if (const processor_guard guard(*this); guard) [[likely]] {
    if (delivering_) return processor_->queues.push(woken);
    displaced = processor_->queues.swap_next(&woken);
  }
  if (displaced != nullptr)
    push_back(*displaced);
  else if (processor_->queues.is_shared())
    home.wake_searcher();  // the swap was the fence
}

void machine::push_back(routine& added) noexcept {
  if (has_processor()) [[likely]] {
    bool pushed = false;
    if (const processor_guard guard(*this); guard) [[likely]] {
      processor_->queues.push(added);
      pushed = true;
    }
    if (pushed) return delivering_ ? void() : announce();
  }
  home.inject(added);
}

[[gnu::always_inline]] inline bool machine::try_push_next(routine& woken) noexcept {
  if (!in_users_code()) return false;
  const bool pushed = enter_undisputed() && processor_->queues.try_set_next(woken);
  leave();
  return pushed;
}

void machine::share_processor() noexcept {
  if (processor_->queues.is_shared()) return;
  processor_->queues.share();
  if (processor_->queues.size() != 0) announce();
}

void machine::add_counts_to(statistics& sum) const noexcept {
  const std::uint64_t children = counted.children.get();
  sum.spawned += counted.spawned.get() + children;
  sum.finished += children;
  sum.parked += counted.parked.get();
  sum.stolen += counted.stolen.get();
  sum.probed += counted.probed.get();
  sum.from_global += counted.from_global.get();
  sum.thread_sleeps += counted.sleeps.get();
  sum.thread_wakes += counted.wakes.get();
  sum.blocking_in_place += counted.blocking_in_place.get();
  sum.blocking_on_spare += counted.blocking_on_spare.get();
  sum.blocking_queued += counted.blocking_queued.get();
  sum.rejoined_own += counted.rejoined_own.get();
  sum.rejoined_other += counted.rejoined_other.get();
  sum.rejoined_global += counted.rejoined_global.get();
  sum.io_requests += io->requests.get();
  sum.io_flushes += io->flushes.get();
}

last_word::last_word() noexcept {
  WEFT_THIS_THREAD();
  machine* const self = machine::here;
  if (self == nullptr || self->last_processor().queues.size() != 0) return;
  self->delivering_ = true;
  quieted_ = self;
}

routine* current_routine() noexcept {
  WEFT_THIS_THREAD();
  routine* const running = machine::here != nullptr ? machine::here->running() : nullptr;
  return running == current_strand() ? running : nullptr;
}

void ready(routine& woken) noexcept {
  WEFT_THIS_THREAD();
  machine* const self = machine::here;
  if (self == nullptr || &self->home != woken.home) [[unlikely]]
    woken.home->inject_from_outside(woken);
  else if (!self->try_push_next(woken))
    self->push_next(woken);
}

}  // namespace weft::detail
