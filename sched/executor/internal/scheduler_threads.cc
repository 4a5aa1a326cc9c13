// The pool of Ms: how threads start, sleep and retire, and which one runs a blocking call.
//
// io_uring finishes a request on the thread that flushed it. That would interrupt a blocking call,
// or wait for it. So a call runs only on an M with no request in flight: the caller's own, which
// lends out its P meanwhile, or else a spare one, while the P stays where it is.
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include <weft/sched/executor/internal/blocking_call.h>
#include <weft/sched/executor/internal/monitor.h>
#include <weft/sched/executor/internal/scheduler.h>

namespace weft::detail {

// The new M is listed as a sleeper.
machine* scheduler::start_thread() noexcept {
  if (finished_ || machines_.size() >= settings_.max_threads) return nullptr;
  std::list<machine> added;
  try {
    machine& fresh = added.emplace_back(*this, processor_at(0));
    fresh.thread = std::thread([this, &fresh] { live(fresh); });
  } catch (const std::exception&) {
    return nullptr;
  }
  machines_.splice(machines_.end(), added);
  sleepers_.push_back(machines_.back());
  ++counted_.threads_started;
  return &machines_.back();
}

// The body of an M's thread. One that retires is joined by the next to do so, or by shutdown().
void scheduler::live(machine& self) noexcept {
  pthread_setname_np(pthread_self(), "weft");
  lock held(mutex_);
  self.thread_id = gettid();
  held.unlock();
  if (sleep(self, true)) self.run(true);

  held.lock();
  if (!self.retired || finished_) return;
  std::thread previous = std::exchange(last_retired_, std::move(self.thread));
  counted_.finished += self.counted.finished.get();
  self.add_counts_to(counted_);
  ++counted_.threads_retired;
  --retiring_;
  machines_.remove_if([&](const machine& each) { return &each == &self; });
  held.unlock();
  if (previous.joinable()) previous.join();
}

// The latest to fall asleep, so that the others can retire.
machine* scheduler::find_spare(bool for_call) noexcept {
  if (finished_) return nullptr;
  machine* found = sleepers_.back();
  if (for_call && found != nullptr && found->requests.has_requests()) {
    found = nullptr;
    for (machine* each = sleepers_.front(); each != nullptr;
         each = intrusive_list<machine>::after(*each))
      if (!each->requests.has_requests()) found = each;
  }
  return found != nullptr ? found : start_thread();
}

void scheduler::wake_spare(machine& spare) noexcept {
  sleepers_.remove(spare);
  spare.wakeup.notify_one();
  ++counted_.thread_wakes;
}

bool scheduler::sleep(machine& self, bool listed) noexcept {
  lock held(mutex_);
  if (!listed) {
    if (check_finished()) return false;
    sleepers_.push_back(self);
    ++counted_.thread_sleeps;
  }
  const auto wanted = [&] { return !self.listed() || finished_; };
  while (!wanted()) {
    if (!has_surplus()) {
      self.wakeup.wait(held);
      continue;
    }
    const time_point until =
        duration(settings_.thread_idle_time).after(std::chrono::steady_clock::now());
    if (self.wakeup.wait_until(held, until, wanted) || !has_surplus()) continue;
    if (!self.requests.has_requests()) {
      sleepers_.remove(self);
      self.retired = true;
      ++retiring_;
      return false;
    }
    // The kernel would fail them if this thread exited. It tries again after another sleep.
    for (unsigned index = 0; index < processor_count(); ++index) {
      processor& each = processor_at(index);
      if (each.status == processor::state::free && !each.needs_watching()) continue;
      each.post_eviction(self.requests);
      attend_locked(each);
    }
  }
  return !finished_;
}

bool scheduler::find_processor(machine& self) noexcept {
  processor* found = &self.last_processor();
  if (found->status == processor::state::free && found->listed()) {
    ++counted_.rejoined_own;
  } else {
    found = idle_.front();
    while (found != nullptr && found->status != processor::state::free)
      found = intrusive_list<processor>::after(*found);
    ++(found != nullptr ? counted_.rejoined_other : counted_.rejoined_global);
  }
  if (found != nullptr) assign(*found, self);
  return found != nullptr;
}

bool scheduler::rejoin(machine& self) noexcept {
  const lock held(mutex_);
  self.computing = false;
  return find_processor(self);
}

// Calls leave a thread for each P, also one that is left out but still has something to watch.
bool scheduler::may_call() const noexcept {
  unsigned reserved = procs();
  for (unsigned index = procs(); index < processor_count(); ++index)
    if (processor_at(index).status != processor::state::free) ++reserved;
  return calls_ == 0 || calls_ + reserved < settings_.max_threads;
}

bool scheduler::hand_to_spare(blocking_call& call) noexcept {
  machine* const spare = may_call() ? find_spare(true) : nullptr;
  if (spare == nullptr) return false;
  if (call.listed()) queued_calls_.remove(call);
  ++calls_;
  spare->call = &call;
  wake_spare(*spare);
  return true;
}

void scheduler::begin_call(machine& self, blocking_call& call) noexcept {
  processor& mine = self.last_processor();
  const lock held(mutex_);
  const bool unencumbered = !self.requests.has_requests();
  if (!unencumbered && queued_calls_.empty() && hand_to_spare(call)) {
    ++counted_.blocking_on_spare;
    return;
  }
  // With no other call to wait behind, and no thread to be had, this one must run it all the same.
  const bool hand_on =
      calls_are_long_ && (mine.queued() != 0 || !global_.empty() || mine.needs_watching());
  if (calls_ != 0 && !(unencumbered && queued_calls_.empty() && may_call() &&
                       (!hand_on || find_spare(false) != nullptr))) {
    queued_calls_.push_back(call);
    ++counted_.blocking_queued;
    monitor_->notice_activity();
    return;
  }
  // Unless the last call was long, only the monitor hands the P on: a short one wakes no thread.
  ++calls_;
  ++counted_.blocking_in_place;
  self.call = &call;
  self.release();
  set_free(mine);
  mine.freed_at = std::chrono::steady_clock::now();
  mine.neglected = true;
  if (hand_on) rouse(mine, false);
}

bool scheduler::withdraw_call(blocking_call& call) noexcept {
  const lock held(mutex_);
  if (!call.listed()) return false;
  queued_calls_.remove(call);
  return true;
}

void scheduler::end_call(machine& self, std::chrono::nanoseconds took) noexcept {
  const lock held(mutex_);
  calls_are_long_ = took >= monitor::short_call;
  self.call = queued_calls_.pop_front();
  if (self.call != nullptr) {
    ++counted_.rejoined_global;
    return;
  }
  --calls_;
  find_processor(self);
}

}  // namespace weft::detail
