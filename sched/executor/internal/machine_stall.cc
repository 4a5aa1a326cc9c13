// How an M loses its P and finds another, and what it runs without one: a G that has stalled, a
// blocking call, or a pinned G.
//
// A pinned G's M gives its P away at the G's first pause. From then on, whichever M takes that G
// from a queue signals the pinned one, and keeps its own P.
#include <system_error>
#include <utility>

#include <weft/sched/executor/internal/machine.h>
#include <weft/sched/executor/internal/scheduler.h>

namespace weft::detail {
namespace {

struct own_thread final : local {
  static constexpr char key = 0;
  own_thread() noexcept : local(&key) {}
  machine* runner = nullptr;
};

}  // namespace

void machine::acquire(processor& taken) noexcept {
  processor_ = &taken;
  // Its waits may be in the ring of the M that had it last.
  taken.poll_requested.store(true, relaxed);
  held_.store(&taken, std::memory_order_release);
  tenure_.store(when_held_, std::memory_order_release);
}

bool machine::dispute() noexcept {
  full_fence();
  tenure seen = tenure_.load(relaxed);
  if (seen == tenure::contested && tenure_.compare_exchange_strong(seen, when_held_)) return true;
  return seen != tenure::lost;
}

processor* machine::seize() noexcept {
  tenure before = tenure_.load();
  if (before == tenure::lost || !tenure_.compare_exchange_strong(before, tenure::contested))
    return nullptr;
  full_fence();
  const bool outside =
      (before == tenure::fenced || fence_all_threads()) && !inside_.load(acquiring);
  // If the swap succeeds, the M has not changed Ps since the one above.
  processor* const taken = &held();
  tenure contested = tenure::contested;
  const bool swapped = tenure_.compare_exchange_strong(contested, outside ? tenure::lost : before);
  return swapped && outside ? taken : nullptr;
}

void machine::leave_behind() noexcept {
  if (here == nullptr) return;
  if (routine* const caller = current_routine()) caller->left_behind = true;
  std::exchange(here, nullptr)->release();
}

// At the end of a turn, if enter_undisputed() failed. `paused` is null if the G has ended.
bool machine::keeps_processor(routine* paused) noexcept {
  const bool holds = dispute();
  if (!is_pinned() || home.forked()) return holds;
  if (paused != nullptr && !pin_.expired()) {
    if (holds) release();
    if (holds) home.driver().start(*processor_, false);
    return false;
  }
  if (paused != nullptr) paused->is_pinned = false;
  pinned_ = nullptr;
  pin_.reset();
  home.driver().count_pin(-1);
  when_held_ = home.can_fence_threads() ? tenure::held : tenure::fenced;
  if (holds) tenure_.store(when_held_, relaxed);
  return holds;
}

std::shared_ptr<const void> machine::pin(routine& caller) {
  if (std::shared_ptr<const void> alive = pin_.lock()) return alive;
  auto token = std::make_shared<char>();
  caller.locals.find_or_add<own_thread>().runner = this;
  if (!is_pinned() && !home.driver().count_pin(1))
    throw std::system_error(EAGAIN, std::system_category(),
                            "weft::pin_thread: max_threads would leave no thread for a P");
  pinned_ = &caller;
  pin_ = token;
  caller.is_pinned = true;
  caller.make_findable();
  // This sends the end of each turn by way of keeps_processor().
  when_held_ = tenure::fenced;
  if (const processor_guard guard(*this); guard) tenure_.store(when_held_, relaxed);
  return token;
}

void machine::pass_to_own_thread(routine& pinned) noexcept {
  pinned.locals.find<own_thread>()->runner->signal.unpark();
}

// The P went while the G ran, so its pause may have to be dealt with by another M.
routine* machine::after_stall(routine& paused) noexcept {
  if (paused.paused == strand::pause::join) {
    // Its last child then queues it, in place of resuming it.
    if (is_pinned()) paused.set_budget(1);
    routine* child = paused.next;
    while (child->next != nullptr) home.inject(*std::exchange(child, child->next));
    return rejoin(child);
  }
  auto* const call = is_pinned() ? dynamic_cast<blocking_call*>(paused.waiting) : nullptr;
  if (!is_pinned() || (paused.paused == strand::pause::arm && call == nullptr)) {
    paused.state.recall();
    return rejoin(&paused);
  }
  rejoin(nullptr);
  if (call != nullptr) paused.paused = strand::pause::park;
  if (paused.paused == strand::pause::yield || paused.settle()) signal.unpark();
  if (call != nullptr) {
    run_call(*call);
    call->wake();
  }
  return nullptr;
}

// Gives `follower` back if the M has found a P to run it with.
routine* machine::rejoin(routine* follower) noexcept {
  if (home.forked()) die(forked_message);
  running_.store(follower, std::memory_order_release);
  io->leave_poller();
  if (!is_pinned()) {
    processor* found = home.driver().take_unserved();
    if (found == nullptr && processor_->index < home.procs() &&
        home.idle().take({processor_->index, idle_set::state::free}))
      found = processor_;
    if (found == nullptr)
      if (const auto idle = home.idle().take_first(idle_set::state::free, home.procs()))
        found = home.processors()[idle->index].get();
    (found == nullptr      ? counted.rejoined_global
     : found == processor_ ? counted.rejoined_own
                           : counted.rejoined_other)
        .add();
    if (found != nullptr) {
      acquire(*found);
      home.driver().notice_activity();
      return follower;
    }
  }
  if (follower != nullptr) home.inject(*follower);
  return nullptr;
}

void machine::run_call(blocking_call& call) noexcept {
  running_.store(nullptr, std::memory_order_release);
  call_history& history = call.history();
  // Reading the clock twice costs as much as the rest. The monitor sees a call that is very long.
  const bool is_timed = !history.is_trusted() || draw() % 16 == 0;
  const time_point began = is_timed ? std::chrono::steady_clock::now() : time_point();
  counted.turns.add();
  calling_.store(&history, relaxed);
  leave();
  if (hooks* const watching = home.hooks())
    watching->run_call(place(), call);
  else
    call.run();
  enter();
  calling_.store(nullptr, relaxed);
  if (home.forked()) die(forked_message);
  if (is_timed) history.record(std::chrono::steady_clock::now() - began);
}

// Gives the last call's G, in place of queueing it, if the M has a P with nothing else to run.
routine* machine::run_calls() noexcept {
  while (blocking_call* const call = call_) {
    run_call(*call);
    call_ = home.driver().end_call(*this);
    if (has_processor() || call_ != nullptr)
      (has_processor() ? counted.rejoined_own : counted.rejoined_global).add();
    else
      rejoin(nullptr);
    if (routine& caller = call->self(); has_processor() && processor_->queues.size() == 0)
      return caller.state.wake() ? &caller : nullptr;
    // With a P, this M is about to run the G, and no other need be woken for it.
    delivering_ = true;
    call->wake();
    delivering_ = false;
    if (call_ != nullptr) io->leave_poller();
  }
  return nullptr;
}

}  // namespace weft::detail
