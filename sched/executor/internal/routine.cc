#include <weft/sched/executor/internal/routine.h>

#include <cassert>
#include <utility>

#include <weft/sched/executor/internal/error_sink.h>
#include <weft/sched/executor/internal/scheduler.h>
#include <weft/sched/internal/process.h>
#include <weft/sched/waiter.h>

namespace weft::detail {

// Each change of state_ is acq_rel: what one party did before its change is seen by the next.

void routine::wake() noexcept {
  std::uint8_t seen = parked;
  if (state_.compare_exchange_strong(seen, 0, std::memory_order_acq_rel)) [[likely]]
    return ready(*this);
  while (!state_.compare_exchange_weak(seen, seen == parked ? 0 : seen | woken,
                                       std::memory_order_acq_rel)) {
    assert((seen & woken) == 0);
  }
  if (seen == parked) ready(*this);
}

void routine::interrupt() noexcept {
  std::uint8_t seen = parked;
  while (!state_.compare_exchange_weak(seen, (seen == parked ? recalled : seen) | interrupted,
                                       std::memory_order_acq_rel)) {
  }
  if (seen == parked) ready(*this);
}

bool routine::settle_contended() noexcept {
  for (;;) {
    const std::uint8_t seen = state_.exchange(0, std::memory_order_acq_rel);
    // A dropped interrupt is not lost: the next wait looks at the node itself.
    if ((seen & woken) != 0) return true;
    if (waiting != nullptr && scope->cancelled() && std::exchange(waiting, nullptr)->abandon())
      return true;
    std::uint8_t quiet = 0;
    if (state_.compare_exchange_strong(quiet, parked, std::memory_order_acq_rel)) return false;
  }
}

void routine::report(std::string_view context, const std::exception_ptr& error) noexcept {
  home->errors()->report(context, error);
}

bool routine::is_being_cancelled() noexcept {
  // A shutdown cancels the root of one P after another.
  if (home->is_stopping()) home->cancel_all();
  return scope->cancelled_or_about_to_be();
}

void routine::throw_forked() { throw_misuse(forked_message); }

}  // namespace weft::detail
