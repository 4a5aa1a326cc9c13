// wait_queue: the waiters of one source, oldest first, guarded by a spinlock of that source.
// wake_list: those that it has claimed, and wakes once it has let go of the lock.
//
//   void gate::open() {
//     weft::wake_list woken;                     // outlives `hold`, and then wakes them
//     const weft::spin_guard hold(lock);
//     is_open = true;
//     waiters.claim_all(woken);
//   }
//   bool gate_wait::withdraw() noexcept {
//     return weft::wait_queue::withdraw(*this, &gate->waiters, &gate->lock);
//   }
//
// Lifetimes: the source may be destroyed while Gs are parked on it, and while they are being
// cancelled. Those that it leaves behind stay parked until they are cancelled.
//
// That works through a lock that outlives every source, one of a few chosen by the queue's address.
// The destructor holds it to mark the waiters as orphans. withdraw() holds it too, and goes to the
// source only for a waiter that is still marked as queued.
#pragma once

#include <atomic>
#include <concepts>

#include <weft/sched/sync/intrusive_list.h>
#include <weft/sched/sync/spinlock.h>
#include <weft/sched/waiter.h>

namespace weft {

class wake_list {
 public:
  wake_list() = default;
  wake_list(const wake_list&) = delete;
  wake_list& operator=(const wake_list&) = delete;
  ~wake_list() {
    while (waiter* const next = claimed_.pop_front()) next->wake();
  }

  void add(waiter& claimed) noexcept { claimed_.push_back(claimed); }

 private:
  intrusive_list<waiter> claimed_;
};

// All but withdraw() and the destructor need the source's lock.
class wait_queue {
 public:
  wait_queue() = default;
  wait_queue(const wait_queue&) = delete;
  wait_queue& operator=(const wait_queue&) = delete;
  ~wait_queue();

  [[nodiscard]] bool empty() const noexcept { return waiters_.empty(); }
  // Null if it is empty.
  [[nodiscard]] waiter* front() const noexcept { return waiters_.front(); }

  void push(waiter& added) noexcept {
    waiters_.push_back(added);
    added.place_.store(waiter::place::queued, std::memory_order_relaxed);
  }

  // Removes a waiter, and tells whether it could be claimed. If not, it may be gone.
  [[nodiscard]] bool claim(waiter& queued) noexcept {
    const bool claimed = queued.claim();
    remove(queued);
    return claimed;
  }

  // Removes waiters until one can be claimed. Null if none can.
  waiter* claim_next() noexcept {
    while (waiter* const first = front())
      if (claim(*first)) return first;
    return nullptr;
  }

  // Removes the first, if it is no arm of a select and so needs no claim. Otherwise null.
  waiter* pop_unshared() noexcept {
    waiter* const first = front();
    if (first == nullptr || first->choice_ != nullptr) return nullptr;
    remove(*first);
    return first;
  }

  void claim_all(wake_list& woken) noexcept {
    while (waiter* const next = claim_next()) woken.add(*next);
  }

  // As claim_next(), for a `seeker` that takes effect together with the waiter: it claims both, and
  // skips the other arms of the seeker's select. After null, the seeker may have to retract().
  waiter* claim_partner(waiter& seeker) noexcept {
    return seeker.choice_ == nullptr ? claim_next() : claim_partner_of_arm(seeker);
  }

  // A waiter's whole withdraw(), called without the lock. The source may be gone. If it is not, and
  // the waiter was in the queue, `removed` runs under the lock.
  template <class Lock, std::invocable Removed = void(*)()>
    requires requires(Lock& held) { held.lock(), held.unlock(); }
  static bool withdraw(
      waiter& leaving, wait_queue* from, Lock* lock, Removed removed = [] {}) noexcept {
    if (place_of(leaving) == waiter::place::none) return false;
    const spin_guard keep_source(lifetime_lock(from));
    if (const waiter::place seen = place_of(leaving); seen != waiter::place::queued)
      return seen == waiter::place::orphaned;
    lock->lock();
    const bool was_queued = place_of(leaving) != waiter::place::none;
    if (was_queued) {
      from->remove(leaving);
      removed();
    }
    lock->unlock();
    return was_queued;
  }

 private:
  static spinlock& lifetime_lock(const wait_queue* queue) noexcept;
  waiter* claim_partner_of_arm(waiter& seeker) noexcept;

  static waiter::place place_of(const waiter& which) noexcept {
    // Pairs with the release in remove().
    return which.place_.load(std::memory_order_acquire);
  }
  // The last that the source touches of a waiter that it has not claimed.
  void remove(waiter& queued) noexcept {
    waiters_.remove(queued);
    queued.place_.store(waiter::place::none, std::memory_order_release);
  }

  intrusive_list<waiter> waiters_;
};

}  // namespace weft
