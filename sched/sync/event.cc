#include <weft/sched/sync/event.h>

namespace weft {

bool detail::gate_wait::enlist() {
  const spin_guard hold(gate_->lock);
  if (gate_->holds == 0) return claim();
  gate_->waiters.push(*this);
  return false;
}

bool detail::gate_wait::withdraw() noexcept {
  return wait_queue::withdraw(*this, &gate_->waiters, &gate_->lock);
}

void event::set() noexcept {
  wake_list woken;
  const spin_guard hold(gate_.lock);
  gate_.set(0);
  gate_.waiters.claim_all(woken);
}

void event::reset() noexcept {
  const spin_guard hold(gate_.lock);
  gate_.set(1);
}

}  // namespace weft
