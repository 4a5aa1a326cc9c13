#include <weft/sched/time/internal/timer.h>

#include <weft/sched/executor/internal/machine.h>
#include <weft/sched/executor/internal/scheduler.h>

namespace weft {

time_point now() noexcept {
  WEFT_THIS_THREAD();
  const detail::machine* const self = detail::machine::here;
  return self != nullptr ? self->home.backend().now() : std::chrono::steady_clock::now();
}

void detail::timer::set(time_point due) {
  WEFT_THIS_THREAD();
  const processor_guard guard(*machine::here);
  keeper_ = &machine::here->last_processor();
  keeper_->timers.add(*this, due);
  // The P has gone to another M, which may be asleep until a later time.
  if (!guard) keeper_->home.wake(*keeper_);
}

void detail::timer::fire_again(time_point due) noexcept {
  WEFT_THIS_THREAD();
  keeper_->timers.add_again(*this, due);
  // Its own M may have gone to sleep while it was out of the heap.
  if (keeper_ != &machine::here->last_processor()) keeper_->home.wake(*keeper_);
}

bool detail::timer::clear() noexcept { return keeper_->timers.remove(*this); }

bool detail::timer::move_to(time_point due) noexcept {
  if (!keeper_->timers.move(*this, due)) return false;
  keeper_->home.wake(*keeper_);
  return true;
}

}  // namespace weft
