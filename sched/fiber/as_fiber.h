// as_fiber([stack_options,] callable, args...): a task that runs the callable on a stack of its
// own, where it may call wait(). It is part of the G that awaits it, and starts no other.
//
//   co_await listener.serve([](auto peer) { return weft::as_fiber(echo, std::move(peer)); });
//
// Errors: the callable's come out of the await, as does a std::system_error if there is no stack.
// Cancellation: each wait() in it throws `cancelled`.
// Lifetimes: the task owns the callable and its arguments, as go() would.
// Threads: the callable may go on on another thread after any wait().
#pragma once

#include <optional>
#include <type_traits>
#include <utility>

#include <weft/core/task/task.h>
#include <weft/sched/fiber/internal/fiber.h>

namespace weft {
namespace detail {

// Each await of this runs the fiber up to its next pause, and gives whether it has ended.
template <operation Op>
class fiber_call final : fiber {
 public:
  fiber_call(const stack_request& request, Op&& op) : fiber(request), op_(std::move(op)) {}

  bool start(strand& self) {
    if (paused_at() == nullptr) move_in(self);
    ended_ = resume(self);
    if (ended_) move_out(self);
    return ended_;
  }
  [[nodiscard]] result<bool> finish() const noexcept { return result<bool>(std::in_place, ended_); }

  result<awaited_t<Op>> outcome{failure()};

 private:
  void run(failure&& refused) noexcept override {
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): it runs once.
    complete(*op_, std::move(refused), outcome);
    // Still on the fiber's stack, so that destructors may wait.
    op_.reset();
  }

  std::optional<Op> op_;
  bool ended_ = false;
};

template <operation Op>
task<awaited_t<Op>> run_as_fiber(stack_request request, Op op) {
  fiber_call<Op> call(request, std::move(op));
  for (bool ended = false; !ended;) ended = co_await call;
  co_return std::move(call.outcome).value();
}

}  // namespace detail

template <class F, class... Args>
  requires detail::startable<F, Args...>
auto as_fiber(const stack_options& options, F&& function, Args&&... args) {
  const detail::stack_request request = detail::request_stack_for<std::decay_t<F>>(options);
  return detail::run_as_fiber(
      request, detail::own_operation(std::forward<F>(function), std::forward<Args>(args)...));
}

template <class F, class... Args>
  requires detail::startable<F, Args...>
auto as_fiber(F&& function, Args&&... args) {
  return as_fiber(stack_options(), std::forward<F>(function), std::forward<Args>(args)...);
}

}  // namespace weft
