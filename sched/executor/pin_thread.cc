#include <weft/sched/executor/pin_thread.h>

#include <weft/sched/executor/internal/scheduler.h>

weft::thread_pin weft::pin_thread() {
  WEFT_THIS_THREAD();
  detail::routine* const caller = detail::current_routine();
  if (caller == nullptr || !caller->home->driver().has_threads()) return {};
  return thread_pin(detail::machine::here->pin(*caller));
}
