#include <weft/sched/executor/internal/monitor.h>

#include <pthread.h>

#include <algorithm>
#include <cstdio>

#include <weft/sched/diagnostics/internal/observer.h>
#include <weft/sched/executor/internal/blocking_call.h>
#include <weft/sched/executor/internal/error_sink.h>
#include <weft/sched/executor/internal/exit_guard.h>
#include <weft/sched/executor/internal/scheduler.h>

namespace weft::detail {
namespace {

// One that waits for the scheduler's lock is only kept from computing by the monitor itself.
bool counts_as_computing(const machine& asked) noexcept {
  return is_computing(asked.thread_id) || asked.awaits_lock.load();
}

}  // namespace

monitor::monitor(scheduler& home) : home_(home), sightings_(scheduler::most_procs) {
  unreported_.reserve(scheduler::most_procs);
  thread_ = std::thread([this] { run(); });
}

void monitor::wake() noexcept {
  asleep_ = false;
  wakeup_.notify_one();
}

void monitor::join() noexcept {
  if (thread_.joinable()) thread_.join();
}

void monitor::run() noexcept {
  using namespace std::chrono_literals;
  pthread_setname_np(pthread_self(), "weft-monitor");
  // Blocking calls rely on it too, so it does not slow down with a longer limit.
  const auto period =
      std::clamp<std::chrono::nanoseconds>(home_.settings_.stall_limit / 4, 50us, 2500us);

  scheduler::lock held(home_.mutex_);
  while (!home_.finished_) {
    const time_point now = std::chrono::steady_clock::now();
    bool needed = std::exchange(active_, false);
    for (unsigned index = 0; index < home_.processor_count(); ++index) {
      processor& each = home_.processor_at(index);
      if (each.status == processor::state::running) {
        needed = true;
        check_running(each, now);
      } else if (each.status == processor::state::free) {
        needed |= check_free(each, now);
      }
    }
    while (!home_.queued_calls_.empty() && home_.hand_to_spare(*home_.queued_calls_.front())) {
    }
    needed |= !home_.queued_calls_.empty() && home_.may_call();

    if (!unreported_.empty()) {
      held.unlock();
      for (const stall& each : unreported_) report(each);
      unreported_.clear();
      held.lock();
    }
    asleep_ = !needed && !active_;
    if (asleep_)
      wakeup_.wait(held, [&] { return !asleep_ || home_.finished_; });
    else
      wakeup_.wait_for(held, period, [&] { return home_.finished_; });
  }
}

void monitor::check_running(processor& watched, time_point now) noexcept {
  watched.attention.store(true, std::memory_order_release);
  machine& owner = *watched.owner;
  sighting& last = sightings_[watched.index];
  const std::uint64_t resumes = watched.resumes.get();
  if (resumes != last.resumes) last = {};
  // A G that spawns or wakes others is in the runtime now and then, but is still the same G.
  if (!owner.in_users_code()) return;
  if (last.resumes == 0) last = {resumes, now, false};
  if (now - last.since < home_.settings_.stall_limit) return;
  if (!watched.has_work(now) && (home_.global_.empty() || home_.searching_.load() != 0)) return;

  const bool computing = counts_as_computing(owner);
  const stall found{owner.running(), owner.running_origin(), now - last.since, computing,
                    !(computing && too_many_computing()) && home_.find_spare(false) != nullptr};
  if (found.handed_off) {
    if (watched.resumes.get() != resumes || !owner.seize()) return;
    owner.computing = computing;
    ++home_.counted_.handoffs;
    home_.observer().trace.note_handoff(owner, watched, found.started_at);
    home_.set_free(watched);
    home_.rouse(watched, false);
  }
  if (!std::exchange(last.reported, true)) unreported_.push_back(found);
}

bool monitor::check_free(processor& watched, time_point now) noexcept {
  if (watched.queued() == 0 && !watched.needs_watching() &&
      !(watched.neglected && watched.listed() && home_.has_work_to_take()))
    return false;
  if (now - watched.freed_at < short_call) return true;
  home_.calls_are_long_ = home_.calls_ != 0;
  home_.rouse(watched, false);
  return true;
}

// More threads than CPUs compute no faster, and each one slows down the Ps that serve I/O.
bool monitor::too_many_computing() noexcept {
  const std::size_t most = home_.settings_.max_computing;
  std::size_t count = std::ranges::count(home_.machines_, true, &machine::computing);
  if (count < most || count == 0) return count >= most;
  // Some may have blocked since. Asking is slow, so each look asks after the next one.
  std::size_t skipped = ++recounts_ % count;
  for (machine& each : home_.machines_) {
    if (!each.computing || skipped-- != 0) continue;
    each.computing = counts_as_computing(each);
    if (!each.computing) --count;
  }
  return count >= most;
}

void monitor::report(const stall& found) const noexcept {
  if (home_.settings_.on_stall) {
    const exit_guard until_return(home_);
    try {
      home_.settings_.on_stall(found);
    } catch (...) {
      home_.errors()->report("on_stall", std::current_exception());
    }
  } else if (!found.handed_off && !found.computing) {
    (void)std::fprintf(stderr,
                       "weft: the G started at %s:%u is blocked, and no thread can be had to run "
                       "the others (max_threads is %u)\n",
                       found.started_at.file_name(), found.started_at.line(),
                       home_.settings_.max_threads);
  }
}

}  // namespace weft::detail
