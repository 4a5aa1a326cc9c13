#include <weft/sched/executor/internal/inline_driver.h>

#include <utility>

#include <weft/sched/executor/internal/hooks.h>
#include <weft/sched/executor/internal/scheduler.h>

namespace weft::detail {

inline_driver::inline_driver(scheduler& home) : home_(home), only_(home.add_machine()) {
  home_.idle().take({0, idle_set::state::free});
  only_.acquire(*home_.processors()[0]);
}

inline_driver& inline_driver::of(scheduler& single_threaded) noexcept {
  return static_cast<inline_driver&>(single_threaded.driver());
}

poller& inline_driver::io() const noexcept { return poller::of(only_); }

time_point inline_driver::next_timer() const noexcept {
  return only_.last_processor().timers.earliest();
}

void inline_driver::drive(bool may_sleep) noexcept {
  // The caller may be in a catch block, or unwinding. Its exceptions are not the Gs'.
  const exception_state callers = std::exchange(exceptions_of_this_thread(), {});
  if (!only_.run(may_sleep) && is_hosted) io().interrupt();
  exceptions_of_this_thread() = callers;
}

void inline_driver::end_drive() noexcept { only_.leave_loop(); }

void inline_driver::take_turn() {
  home_.check_process();
  if (turn_taken_.exchange(true, std::memory_order_acquire))
    throw_misuse("weft::runtime: it is single_thread, and another call is running it");
}

void inline_driver::join() noexcept {
  while (!home_.check_finished()) drive(true);
}

void inline_driver::begin_call(machine& /*self*/, blocking_call& call) noexcept {
  call.run();
  if (home_.forked()) die(forked_message);
  if (hooks* const watching = home_.hooks()) return watching->end_inline_call(call);
  call.wake();
}

}  // namespace weft::detail
