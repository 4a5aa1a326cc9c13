// The global queue, and how Ps go idle and are roused. scheduler.h has the protocol.
#include <algorithm>
#include <array>
#include <utility>

#include <weft/sched/executor/internal/monitor.h>
#include <weft/sched/executor/internal/scheduler.h>

namespace weft::detail {

namespace {

// The monitor holds the lock while it asks whether a G is blocked, so this wait must not count.
WEFT_PER_THREAD std::unique_lock<std::mutex> lock_in_passing(std::mutex& wanted) noexcept {
  WEFT_THIS_THREAD();
  machine* const self = machine::here;
  if (self != nullptr) self->awaits_lock.store(true);
  std::unique_lock held(wanted);
  if (self != nullptr) self->awaits_lock.store(false, std::memory_order_relaxed);
  return held;
}

// The global queue is held for less time than it takes to sleep and be woken.
std::unique_lock<std::mutex> lock_eagerly(std::mutex& wanted) noexcept {
  for (int tries = 0; tries < 16; ++tries) {
    if (wanted.try_lock()) return {wanted, std::adopt_lock};
    spin(16);
  }
  return lock_in_passing(wanted);
}

}  // namespace

void scheduler::inject(routine& added) noexcept { inject(std::array{&added}); }

void scheduler::inject(std::span<routine* const> added) noexcept {
  if (forked()) return;
  const lock held = lock_eagerly(mutex_);
  push_global(added);
}

void scheduler::push_global(std::span<routine* const> added) noexcept {
  for (routine* const each : added) global_.push(*each);
  global_size_.store(global_.size(), std::memory_order_relaxed);
  // A P goes idle under the mutex, and will see these Gs. But a searcher that finds work stops
  // searching without it.
  if (idle_.empty()) return;
  full_fence();
  wake_searcher_locked();
}

std::span<routine*> scheduler::take_global(std::span<routine*> room) noexcept {
  const lock held = lock_eagerly(mutex_);
  const std::span taken =
      room.first(std::min({room.size(), global_.size(), global_.size() / procs() + 1}));
  global_.pop(taken);
  global_size_.store(global_.size(), std::memory_order_relaxed);
  return taken;
}

void scheduler::wake_searcher_slowly() noexcept {
  const lock held = lock_in_passing(mutex_);
  wake_searcher_locked();
}

void scheduler::wake_searcher_locked() noexcept {
  if (searching_.load() != 0) return;
  // The latest to go idle comes first. One that is free is passed over if no thread can be had.
  processor* const latest = idle_.back();
  if (latest == nullptr || rouse(*latest, true)) return;
  for (processor* each = idle_.front(); each != latest;
       each = intrusive_list<processor>::after(*each))
    if (each->status == processor::state::polling && rouse(*each, true)) return;
}

bool scheduler::start_searching() noexcept {
  if (2 * searching_.load() + idle_count_.load() >= procs()) return false;
  searching_.fetch_add(1);
  return true;
}

void scheduler::stop_searching() noexcept {
  if (searching_.fetch_sub(1) == 1) look_once_more();
}

// The second half of the wake-up protocol.
void scheduler::look_once_more() noexcept {
  full_fence();
  if (idle_count_.load() != 0 && has_work_to_take()) wake_searcher();
}

bool scheduler::has_work_to_take() const noexcept {
  bool found = has_global_work();
  for (unsigned index = 0; !found && index < processor_count(); ++index)
    found = processor_at(index).is_shared() && processor_at(index).queued() != 0;
  return found;
}

void scheduler::attend(processor& wanted) noexcept {
  if (forked()) return;
  const lock held(mutex_);
  attend_locked(wanted);
}

void scheduler::attend_locked(processor& wanted) noexcept {
  wanted.attention.store(true, std::memory_order_release);
  if (wanted.status != processor::state::running) rouse(wanted, false);
}

scheduler::verdict scheduler::idle(machine& self) noexcept {
  processor& mine = self.last_processor();
  lock held(mutex_);
  if (check_finished()) return verdict::finished;
  if (mine.attention.load(std::memory_order_relaxed) ||
      (mine.enabled.load(std::memory_order_relaxed) && !global_.empty()))
    return verdict::look_again;

  const bool watch = settings_.single_thread || mine.needs_watching();
  if (watch) {
    mine.status = processor::state::polling;
    list_idle(mine);
  } else {
    self.release();
    set_free(mine);
  }
  if (std::exchange(self.searching, false)) searching_.fetch_sub(1);
  // From here on others may write to the M. It is listed now so that it can be its own searcher.
  if (!watch) sleepers_.push_back(self);
  ++counted_.thread_sleeps;
  held.unlock();
  look_once_more();
  return watch ? verdict::poll : verdict::sleep;
}

void scheduler::stop_polling(machine& self) noexcept {
  processor& mine = self.last_processor();
  const lock held(mutex_);
  if (mine.status == processor::state::polling) mark_running(mine);
  if (std::exchange(mine.woken_to_search, false)) self.searching = true;
}

void scheduler::list_idle(processor& resting) noexcept {
  if (!resting.enabled.load(std::memory_order_relaxed)) return;
  idle_.push_back(resting);
  idle_count_.fetch_add(1);
}

void scheduler::unlist_idle(processor& wanted) noexcept {
  if (!wanted.listed()) return;
  idle_.remove(wanted);
  idle_count_.fetch_sub(1);
}

void scheduler::set_free(processor& given_up) noexcept {
  given_up.status = processor::state::free;
  given_up.owner = nullptr;
  given_up.freed_at = {};
  given_up.neglected = false;
  list_idle(given_up);
}

void scheduler::mark_running(processor& wanted) noexcept {
  unlist_idle(wanted);
  wanted.status = processor::state::running;
  if (monitor_ != nullptr) monitor_->notice_activity();
}

void scheduler::assign(processor& wanted, machine& owner) noexcept {
  mark_running(wanted);
  wanted.owner = &owner;
  owner.acquire(wanted);
}

// False if the P is free and no thread can be had; the monitor then keeps trying.
bool scheduler::rouse(processor& wanted, bool to_search) noexcept {
  const bool polling = wanted.status == processor::state::polling;
  machine* const spare = polling ? nullptr : find_spare(false);
  if (!polling && spare == nullptr) {
    wanted.neglected = true;
    if (monitor_ != nullptr) monitor_->notice_activity();
    return false;
  }
  if (to_search) searching_.fetch_add(1);
  if (polling) {
    mark_running(wanted);
    wanted.woken_to_search = to_search;
    wanted.doorbell.ring();
    ++counted_.thread_wakes;
  } else {
    spare->searching = to_search;
    assign(wanted, *spare);
    wake_spare(*spare);
  }
  return true;
}

}  // namespace weft::detail
