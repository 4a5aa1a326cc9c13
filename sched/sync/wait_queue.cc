#include <weft/sched/wait_queue.h>

#include <weft/sched/sync/internal/striped_locks.h>

namespace weft {

spinlock& wait_queue::lifetime_lock(const wait_queue* queue) noexcept {
  static constinit detail::striped_locks locks;
  return locks.of(queue);
}

wait_queue::~wait_queue() {
  const spin_guard hold(lifetime_lock(this));
  while (waiter* const left = waiters_.pop_front())
    left->place_.store(waiter::place::orphaned, std::memory_order_relaxed);
}

waiter* wait_queue::claim_partner_of_arm(waiter& seeker) noexcept {
  for (waiter* next = front(); next != nullptr;) {
    waiter& other = *next;
    next = intrusive_list<waiter>::after(other);
    if (other.choice_ == seeker.choice_) continue;
    // The seeker spends its claim only on a waiter that seems to be free.
    if (other.choice_ != nullptr && other.choice_->load(std::memory_order_relaxed) != nullptr) {
      remove(other);
      continue;
    }
    if (!seeker.claim()) return nullptr;
    if (claim(other)) return &other;
  }
  return nullptr;
}

}  // namespace weft
