#include <weft/sched/executor/internal/blocking_call.h>

#include <utility>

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
  runner.home.driver().begin_call(runner, *this);
}

bool blocking_call::withdraw() noexcept {
  if (self().home->driver().withdraw_call(*this)) return true;
  request_stop();
  return false;
}

}  // namespace weft::detail
