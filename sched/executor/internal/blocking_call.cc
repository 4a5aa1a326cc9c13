#include <weft/sched/executor/internal/blocking_call.h>

#include <utility>

#include <weft/sched/diagnostics/internal/observer.h>
#include <weft/sched/executor/internal/scheduler.h>

namespace weft::detail {
namespace {

// It is no G, so wait() blocks the thread there.
class call_strand final : public strand {
 public:
  void wake() noexcept override {}

 private:
  void step() noexcept override {}
};

}  // namespace

void blocking_call::run() noexcept {
  WEFT_THIS_THREAD();
  call_strand own;
  strand* const outer = std::exchange(my_thread().running, &own);
  machine& runner = *machine::here;
  runner.calling_for = &self();
  try {
    own.locals.inherit_from(self().locals);
    invoke();
  } catch (...) {
    fail(failure::current());
  }
  own.locals.clear();
  runner.calling_for = nullptr;
  my_thread().running = outer;
}

// On the M's own stack, also for a fiber.
void blocking_call::arm(machine& runner) noexcept {
  if (!runner.home.settings().single_thread) {
    runner.home.begin_call(runner, *this);
    return;
  }
  run();
  if (runner.home.forked()) die(forked_message);
  if (director* const simulated = runner.home.observer().directed_by)
    simulated->end_call(*this);
  else
    wake();
}

bool blocking_call::withdraw() noexcept {
  if (self().home->withdraw_call(*this)) return true;
  request_stop();
  return false;
}

}  // namespace weft::detail
