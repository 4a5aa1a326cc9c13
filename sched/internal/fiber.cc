#include <weft/sched/internal/fiber.h>

#include <vector>

#include <weft/sched/internal/process.h>

// This stays right if it is inlined, as it is under LTO into a caller with [[gnu::flatten]].
extern "C" int* weft_errno_location() noexcept {
  int* (*locate)() = __errno_location;
  asm volatile("" : "+r"(locate));  // hides that the function is const
  return locate();
}

namespace weft::detail {
namespace {

// Set only while this thread is on the fiber's stack, and so not while it runs a task for it.
constinit thread_local fiber* running_fiber = nullptr;

// It never changes for a thread, and this spares each wait two calls into the C library.
constinit thread_local int* errno_of_thread = nullptr;

struct guest_list final : local {
  static constexpr char key = 0;
  guest_list() : local(&key) {}
  static guest_list* of(const strand& host) noexcept {
    return static_cast<guest_list*>(host.locals.find(&key));
  }
  std::vector<fiber::guest> guests;
};

}  // namespace

std::span<const fiber::guest> fiber::guests_of(const strand& host) noexcept {
  const guest_list* const list = guest_list::of(host);
  return list != nullptr ? list->guests : std::span<const guest>();
}

void fiber::move_in(strand& host) {
  if (guest_list::of(host) == nullptr) host.locals.add(std::make_unique<guest_list>());
  guest_list::of(host)->guests.push_back({this, host.frame});
}

void fiber::move_out(strand& host) noexcept { guest_list::of(host)->guests.pop_back(); }

fiber::waiting fiber::begin_wait() noexcept {
  WEFT_THIS_THREAD();
  if (errno_of_thread == nullptr) [[unlikely]]
    errno_of_thread = __errno_location();
  // Another runtime may be running its Gs on the fiber's stack.
  const bool in_fiber = running_fiber != nullptr && running_fiber->self_ == running_strand;
  return {in_fiber ? running_fiber : nullptr, *errno_of_thread};
}

void fiber::end_wait(int saved_errno) noexcept {
  WEFT_THIS_THREAD();
  *errno_of_thread = saved_errno;
}

bool fiber::resume(strand& self) noexcept {
  WEFT_THIS_THREAD();
  if (errno_of_thread == nullptr) [[unlikely]]
    errno_of_thread = __errno_location();
  exception_state& of_thread = exceptions_of_this_thread();
  context runner;
  runner_ = &runner;
  self_ = &self;
  if (stack_ != nullptr)
    hand_over(runner, paused_at_, of_thread);
  else if (take_stack_or_fail())
    hand_over_to_fresh(runner, of_thread);
  else
    return true;

  fiber* const outer = std::exchange(running_fiber, this);
  jump(runner, paused_at_);
  running_fiber = outer;
  hand_over(paused_at_, runner, of_thread);
  if (self_ != nullptr) return false;
  dispose(paused_at_, *stack_);
  return true;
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
  if (begin_wait().caller != &me) [[unlikely]]
    die("weft: a fiber returned while one of its greenlets was still inside wait()");
  me.self_ = nullptr;
  jump_for_good(me.paused_at_, *me.runner_);
}

}  // namespace weft::detail
