#include <weft/sched/executor/internal/monitor.h>

#include <algorithm>
#include <cstdio>

#include <weft/core/context/internal/stack.h>
#include <weft/sched/executor/internal/error_sink.h>
#include <weft/sched/executor/internal/hooks.h>
#include <weft/sched/executor/internal/scheduler.h>

namespace weft::detail {

using namespace std::chrono_literals;

// Blocking calls rely on it too, so it does not slow down with a longer limit.
monitor::monitor(scheduler& home, thread_pool& pool, std::function<bool()> retry)
    : home_(home),
      pool_(pool),
      retry_(std::move(retry)),
      limit_(home.settings().stall_limit),
      period_(std::clamp<std::chrono::nanoseconds>(limit_ / 4, 50us, 2500us)),
      throttle_(std::max<std::chrono::nanoseconds>(limit_, 1ms), home.settings().max_threads / 2),
      thread_([this] { run(); }) {}

void monitor::stop() noexcept {
  stopped_ = true;
  wake();
  if (thread_.joinable()) thread_.join();
}

void monitor::run() noexcept {
  pthread_setname_np(pthread_self(), "weft-monitor");
  for (alarm_.park(); !stopped_; alarm_.park(next_look_)) {
    const bool is_needed = look();
    if (!is_needed) asleep_ = true;
    const auto count = static_cast<unsigned>(home_.processors().size());
    const bool may_sleep = !is_needed && home_.idle().count(count) == count;
    // After that count, so that it sees what the last Gs gave back.
    const time_point next_trim = trim_surplus_stacks(now_);
    if (may_sleep) next_look_ = std::max(next_look_, next_trim);
  }
  release_surplus_stacks();
}

// True if it is needed, even if every P is idle.
bool monitor::look() noexcept {
  if (asleep_.load(std::memory_order_relaxed)) asleep_ = false;
  last_look_ = std::exchange(now_, std::chrono::steady_clock::now());
  next_look_ = now_ + period_;
  needed_ = retry_();
  backlogs_.resize(home_.processors().size());
  for (unsigned index = 0; index < backlogs_.size(); ++index)
    if (home_.idle().has(index) || now_ - last_look_ > 1s) backlogs_[index] = {now_};

  for (machine* each = home_.machines(); each != nullptr; each = each->older) {
    if (each->index >= turns_.size()) turns_.resize(each->index + 1);
    turn& seen = turns_[each->index];
    const std::uint64_t turns_since = each->counted.turns.get() - seen.number;
    // A G that spawns or wakes others is in the runtime now and then, but is still the same G.
    if (turns_since != 0 || !each->is_in_turn()) {
      set_computing(*each, seen, false);
      seen = {seen.number + turns_since, now_};
    }
    needed_ = needed_ || turns_since != 0;
    if (each->has_processor())
      check_owner(*each, seen, turns_since);
    else if (seen.handed_off)
      check_stalled(*each, seen);
  }
  update_throttle();
  if (now_ < hurried_until_) next_look_ = std::min(next_look_, now_ + 50us);
  return needed_ || throttle_.is_active();
}

void monitor::check_owner(machine& owner, turn& seen, std::uint64_t turns_since) noexcept {
  processor& held = owner.held();
  if (held.index >= backlogs_.size() || home_.idle().has(held.index)) return;
  held.poll_requested.store(true, std::memory_order_release);
  backlog& behind = backlogs_[held.index];
  const bool is_brisk = static_cast<long>(turns_since) * 50us > now_ - last_look_;
  if (is_brisk && now_ - behind.handed_off_at.value_or(time_point()) >= limit_) behind = {now_};
  if (!owner.is_in_turn()) return;

  const std::chrono::nanoseconds length = now_ - seen.since;
  if (call_history* const history = owner.calling()) {
    if (length < call_history::short_call) {
      if (length != 0s || now_ - last_look_ > period_ / 2)
        next_look_ = std::min(next_look_, seen.since + call_history::short_call);
    } else if (has_waiting_work(owner, held) || home_.has_work_to_take()) {
      // Before the P runs the next G, which may make the same call.
      history->record(length);
      hand_off(owner, seen, false);
    }
    return;
  }

  if (length != 0s) check_timers(held);
  const bool is_long = length >= limit_;
  const bool is_suspect = length >= limit_ / 10 && throttle_.suspects(owner.site());
  const bool is_behind = behind.handed_off_at || (now_ - behind.slow_since) / 2 >= limit_;
  if (!is_long && !is_suspect && !is_behind) {
    if (length != 0s) seen.activity.begin(owner.thread(), now_);
    return;
  }
  if (!has_waiting_work(owner, held)) {
    behind = {now_};
    return;
  }
  // Asking /proc takes a descriptor for a moment, so short turns are left to the clock if they can.
  const bool is_new = seen.activity.sampled_at() == time_point();
  const bool follows_blocker = behind.by_blocker && computing_ == 0;
  if (!is_long && !is_suspect && !behind.by_blocker &&
      (seen.activity.has_run(owner.thread(), now_) || is_new)) {
    // It may block for less than a period.
    if (is_new && now_ - last_look_ > period_ / 2) next_look_ = std::min(next_look_, now_ + 50us);
    return;
  }
  const bool computing =
      seen.activity.is_computing(owner.thread(), now_, !is_long && (is_new || !follows_blocker));
  if (computing && !is_long && !is_suspect) return;
  seen.g = owner.running();
  seen.origin = owner.origin();
  if (owner.counted.turns.get() != seen.number) return;
  const bool may_hand_off = !computing || home_.settings().max_computing != 0;
  const handoff made = may_hand_off ? hand_off(owner, seen, computing) : handoff::refused;
  if (made == handoff::done) {
    seen.handed_off = needed_ = true;
    behind.handed_off_at = now_;
    behind.by_blocker = !computing;
    if (!computing) hurried_until_ = now_ + period_;
  }
  if (is_long && made != handoff::missed) report(seen, computing);
}

bool monitor::has_waiting_work(machine& owner, const processor& held) const noexcept {
  return held.queues.size() != 0 || held.timers.earliest() <= now_ ||
         (home_.global().size() != 0 && !home_.idle().has_searcher()) || owner.io->has_work() ||
         held.io().has_work();
}

void monitor::check_timers(processor& stuck) noexcept {
  if (home_.idle().count(home_.procs()) == 0) return;
  const time_point due = stuck.timers.earliest();
  if (due > now_) {
    next_look_ = std::min(next_look_, due);
    return;
  }
  stuck.timers_overdue = true;
  home_.announce_work();
}

monitor::handoff monitor::hand_off(machine& owner, turn& seen, bool computing) noexcept {
  auto* const spare = static_cast<machine*>(pool_.take(true));
  if (spare == nullptr) return handoff::refused;
  const bool is_call = owner.calling() != nullptr;
  processor* taken = nullptr;
  // A G that keeps spawning or waking others is in the runtime for much of the time.
  for (int tries = 0; tries < 8 && !taken && owner.counted.turns.get() == seen.number; ++tries)
    taken = owner.seize();
  if (taken != nullptr && !is_call) {
    taken->was_seized = true;
    handoffs_.add();
    if (hooks* const watching = home_.hooks())
      watching->note_handoff({taken->index, owner.thread()}, seen.origin);
    // Before the P runs the next G, which may be another of the kind.
    set_computing(owner, seen, computing);
    update_throttle();
  }
  spare->give({taken});
  return taken != nullptr ? handoff::done : handoff::missed;
}

// It may have blocked, or begun to compute, since it lost its P.
void monitor::check_stalled(machine& stalled, turn& seen) noexcept {
  if (!seen.reported && now_ - seen.since < limit_) {
    needed_ = true;
    return;
  }
  if (now_ - seen.activity.sampled_at() >= (seen.computing ? 100ms : 10ms))
    set_computing(stalled, seen,
                  (seen.computing || seen.activity.has_run(stalled.thread(), now_)) &&
                      seen.activity.is_computing(stalled.thread(), now_, false));
  report(seen, seen.computing);
}

void monitor::set_computing(const machine& stalled, turn& seen, bool computing) noexcept {
  if (std::exchange(seen.computing, computing) == computing) return;
  computing ? ++computing_ : --computing_;
  if (!computing) return throttle_.note_stop(seen.site);
  seen.site = stalled.site();
  throttle_.suspect(seen.site, now_);
}

void monitor::update_throttle() noexcept {
  const bool was_active = throttle_.is_active();
  const std::vector<routine*> freed =
      throttle_.update(computing_, std::max(home_.settings().max_computing, home_.procs()), now_);
  if (throttle_.is_active() != was_active) home_.intercept(was_active ? -1 : 1);
  if (!freed.empty()) home_.inject(freed);
}

void monitor::report(turn& seen, bool computing) noexcept {
  if (std::exchange(seen.reported, true)) return;
  const stall found{seen.g, seen.origin, now_ - seen.since, computing, seen.handed_off};
  if (home_.settings().on_stall) {
    const exit_guard until_return(home_);
    try {
      home_.settings().on_stall(found);
    } catch (...) {
      home_.errors()->report("on_stall", std::current_exception());
    }
  } else if (!found.handed_off && home_.settings().max_computing != 0) {
    (void)std::fprintf(stderr,
                       "weft: the G started at %s:%u is %s, and no thread can be had to run the "
                       "others (max_threads is %u)\n",
                       found.started_at.file_name(), found.started_at.line(),
                       computing ? "computing" : "blocked", home_.settings().max_threads);
  }
}

}  // namespace weft::detail
