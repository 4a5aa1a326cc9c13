// wait(awaitable): what co_await is to a task, for code that is no coroutine. It gives the
// awaitable's result, or throws its error.
//
// - In a fiber, or any of its greenlets, it parks the fiber, which may go on on another thread.
//   It leaves errno as it was.
// - On a thread outside the runtime, and inside blocking(), it blocks the thread. Tasks that it
//   awaits run on that thread, and any G that they leave behind is cancelled before it returns.
// - In a task it throws std::logic_error: use co_await.
//
// Cancellation: in a fiber it throws `cancelled`. Nothing outside cancels the wait of a plain
// thread or of a blocking call: use timeout().
// Lifetimes: the awaitable is borrowed until it returns.
#pragma once

#include <cerrno>
#include <concepts>
#include <source_location>
#include <utility>

#include <weft/sched/executor/internal/run_main.h>
#include <weft/sched/fiber/internal/fiber.h>
#include <weft/sched/select_arm.h>

namespace weft {

namespace detail {

// Lends the calling thread a scheduler of its own. Throws if the thread is running a task.
class thread_scheduler {
 public:
  WEFT_PER_THREAD thread_scheduler();
  thread_scheduler(const thread_scheduler&) = delete;
  thread_scheduler& operator=(const thread_scheduler&) = delete;
  WEFT_PER_THREAD ~thread_scheduler();

  [[nodiscard]] scheduler& get() const noexcept { return *borrowed_; }

 private:
  scheduler_pointer borrowed_;
  int errno_before_;
};

// What spares a thread its scheduler: a lock that is free, a channel that has room, bytes that are
// in a buffer, a file on a disk. try_alone() takes the place of start() outside any G, and may
// block. If it gives false, it has had no effect.
template <class Op>
concept works_alone = requires(Op& op) {
  { op.try_alone() } -> std::same_as<bool>;
};

bool poll_alone(select_arm& arm);

template <operation Op>
bool takes_effect_alone(Op& op) {
  if constexpr (works_alone<Op> || selectable<Op>) {
    if (current_strand() != nullptr && current_routine() != nullptr) return false;
    const int errno_before = errno;
    bool took_effect = false;
    if constexpr (works_alone<Op>)
      took_effect = op.try_alone();
    else
      took_effect = poll_alone(op);
    errno = errno_before;
    return took_effect;
  }
  return false;
}

template <operation Op>
struct borrowed_operation {
  bool start(strand& self) { return op->start(self); }
  auto finish() { return op->finish(); }
  Op* op;
};

template <awaitable A>
[[gnu::noinline]] awaited_t<A> block_thread_on(A&& awaited, std::source_location from) {
  held_operation<A&&> op(std::forward<A>(awaited));
  if (takes_effect_alone(op)) return op.finish().value();
  const thread_scheduler own;
  using borrowed = borrowed_operation<std::remove_reference_t<decltype(op)>>;
  return run_main(own.get(), task_kind::make(borrowed{&op}), from, afterwards::shut_down_if_used);
}

}  // namespace detail

// Always inline: a return that follows a switch of stacks is mispredicted.
template <awaitable A>
[[gnu::always_inline]] inline awaited_t<A> wait(
    A&& awaited, std::source_location from = std::source_location::current()) {
  const detail::thread_state& thread = detail::my_thread();
  detail::fiber* const caller = detail::fiber::current(thread);
  if (caller == nullptr) [[unlikely]]
    return detail::block_thread_on(std::forward<A>(awaited), from);
  const detail::errno_keeper kept(thread);
  detail::held_operation<A&&> op(std::forward<A>(awaited));
  return caller->drive(op, from).value();
}

}  // namespace weft
