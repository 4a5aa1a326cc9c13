#include <weft/sched/fiber/internal/fiber.h>

#include <vector>

#include <weft/sched/executor/internal/machine.h>
#include <weft/sched/internal/process.h>

// This stays right if it is inlined, as it is under LTO into a caller with [[gnu::flatten]].
extern "C" int* weft_errno_location() noexcept {
  int* (*locate)() = __errno_location;
  asm volatile("" : "+r"(locate));  // hides that the function is const
  return locate();
}

namespace weft::detail {
namespace {

struct guest_list final : local {
  static constexpr char key = 0;
  guest_list() : local(&key) {}
  std::vector<fiber::guest> guests;
};

}  // namespace

std::span<const fiber::guest> fiber::guests_of(const strand& host) noexcept {
  const guest_list* const list = host.locals.find<guest_list>();
  return list != nullptr ? list->guests : std::span<const guest>();
}

void fiber::move_in(strand& host) {
  host.locals.find_or_add<guest_list>().guests.push_back({this, host.frame});
}

void fiber::move_out(strand& host) noexcept { host.locals.find<guest_list>()->guests.pop_back(); }

// `runner` has the control words to come back to.
[[gnu::always_inline]] inline bool fiber::switch_in(strand& self, context& runner) noexcept {
  thread_state& thread = my_thread();
  exception_state& of_thread = thread.exceptions != nullptr ? *thread.exceptions : prepare_thread();
  runner_ = &runner;
  self_ = &self;
  if (stack_ != nullptr) [[likely]]
    paused_at_.floats.load();
  else if (!take_stack_or_fail())
    return true;
  swap_exceptions(runner, paused_at_, of_thread);

  fiber* const outer = std::exchange(thread.on_fiber, this);
  jump(runner, paused_at_);
  thread.on_fiber = outer;
  if (self_ != nullptr) [[likely]] {
    hand_over(paused_at_, runner, of_thread);
    return false;
  }
  swap_exceptions(paused_at_, runner, of_thread);
  runner.floats.load();
  dispose(paused_at_, *stack_);
  return true;
}

bool fiber::resume(strand& self) noexcept {
  context runner;
  runner.floats.save();
  return switch_in(self, runner);
}

// Reading the control words is the slowest part of a switch, and an M's do not change.
void fiber::resume_whole(strand& self) noexcept {
  WEFT_THIS_THREAD();
  machine* const runner = machine::here;  // null in a child of fork()
  if (runner != nullptr ? switch_in(self, runner->own_context) : resume(self))
    self.paused = strand::pause::end;
}

bool fiber::take_stack_or_fail() noexcept {
  failure refused;
  try {
    stack_ = &take_stack(request_, "fiber");
    launch(paused_at_, *stack_, entry, this);
    return true;
  } catch (...) {
    refused = failure::current();
  }
  run(std::move(refused));
  return false;
}

void fiber::entry(void* started) noexcept {
  fiber& me = *static_cast<fiber*>(started);
  landed(me.paused_at_);
  me.run({});
  // Otherwise the M's stack is in use, by something that a greenlet waits for and that switched
  // here.
  if (current(my_thread()) != &me) [[unlikely]]
    die("weft: a fiber returned while one of its greenlets was still inside wait()");
  me.self_ = nullptr;
  jump_for_good(me.paused_at_, *me.runner_);
}

}  // namespace weft::detail
