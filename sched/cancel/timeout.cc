#include <weft/sched/cancel/timeout.h>

#include <new>

namespace weft::detail {

bool time_limit::enter(routine& self) {
  self.check_process();
  expired_ = false;
  phase_ = until_.is_behind() ? phase::too_late : phase::entered;
  nested_.enter(self, false);
  if (was_too_late()) nested_.leave();
  return !was_too_late();
}

void time_limit::arm() noexcept {
  const time_point due = until_.resolve();
  if (due == time_point::max()) return;
  try {
    set(due);
    phase_ = phase::armed;
  } catch (const std::bad_alloc&) {
    phase_ = phase::out_of_memory;
    fire();
  }
}

void time_limit::leave() noexcept {
  if (phase_ == phase::armed) clear();
  nested_.leave();
}

void time_limit::fire() noexcept {
  expired_ = true;
  nested_.cancel();
}

failure time_limit::explain_cancellation() const noexcept {
  return expired_ ? explain_lateness() : failure::cancellation();
}

failure time_limit::explain_lateness() const noexcept {
  if (nested_.outer().cancelled()) return failure::cancellation();
  if (phase_ == phase::out_of_memory) return failure(std::make_exception_ptr(std::bad_alloc()));
  return {std::make_exception_ptr(timed_out()), timeout_code()};
}

}  // namespace weft::detail
