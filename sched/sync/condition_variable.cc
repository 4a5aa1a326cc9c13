// A G parks once. Notified or cancelled, it moves from this queue to that of its lock, and is woken
// only when it has the lock: so notify_all() starts no stampede.
#include <weft/sched/sync/condition_variable.h>

namespace weft {

condition_variable::wait_operation condition_variable::wait(mutex::guard& held) {
  if (!held) detail::throw_misuse("weft::condition_variable: the guard holds no lock");
  return {*this, *held.source(), held.count()};
}

// True if it has the lock already.
bool condition_variable::wait_operation::relock::begin_for(const waiter& whole) noexcept {
  join_wait_of(whole);
  return enlist();
}

bool condition_variable::wait_operation::enlist() {
  gave_up_ = false;
  {
    const spin_guard hold(awaited_->lock_);
    awaited_->waiters_.push(*this);
  }
  relock_.unlock();
  return false;
}

bool condition_variable::wait_operation::withdraw() noexcept {
  if (!wait_queue::withdraw(*this, &awaited_->waiters_, &awaited_->lock_)) return false;
  gave_up_ = true;
  return relock_.begin_for(*this);
}

void condition_variable::pass_to_lock(waiter& notified) noexcept {
  if (static_cast<wait_operation&>(notified).relock_.begin_for(notified)) notified.wake();
}

void condition_variable::notify_one() noexcept {
  lock_.lock();
  waiter* const oldest = waiters_.claim_next();
  lock_.unlock();
  if (oldest != nullptr) pass_to_lock(*oldest);
}

void condition_variable::notify_all() noexcept {
  intrusive_list<waiter> notified;
  lock_.lock();
  while (waiter* const next = waiters_.claim_next()) notified.push_back(*next);
  lock_.unlock();
  while (waiter* const next = notified.pop_front()) pass_to_lock(*next);
}

}  // namespace weft
