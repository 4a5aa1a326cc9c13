#include <weft/sched/timeout.h>

namespace weft::detail {

void time_limit::enter(routine& self) {
  self.check_process();
  expired_ = false;
  nested_.enter(self, false);
  try {
    set(until_.resolve());
  } catch (...) {
    nested_.leave();
    throw;
  }
}

void time_limit::leave() noexcept {
  clear();
  nested_.leave();
}

void time_limit::fire() noexcept {
  expired_ = true;
  nested_.cancel();
}

failure time_limit::explain_cancellation() const noexcept {
  if (!expired_ || nested_.outer().cancelled()) return failure::cancellation();
  return {std::make_exception_ptr(timed_out()), std::make_error_code(std::errc::timed_out)};
}

}  // namespace weft::detail
