// task<T>: a coroutine that runs when it is awaited, as part of the G that awaits it.
//
//   weft::task<int> answer() { co_await weft::sleep(1ms); co_return 42; }
//
// T may be void, move-only or an lvalue reference. An exception that leaves the body is thrown at
// the await. A task is awaited once: a second await, or one of a moved-from task, throws
// std::logic_error. One that is dropped unawaited never runs.
//
// Lifetimes: a coroutine copies its arguments, but not what references among them refer to, nor a
// lambda's captures. Hand the lambda itself to go() or with_scope(), which keep it alive.
// The destructors of its parameters must not throw.
// Cancellation: it reaches whatever the body is waiting for, which throws `cancelled` there.
// Threads: one G at a time. The body may go on on another thread after any co_await.
#pragma once

#include <concepts>
#include <coroutine>
#include <type_traits>
#include <utility>

#include <weft/core/internal/misuse.h>
#include <weft/core/task/internal/promise.h>

namespace weft {

template <returnable T = void>
class task;

namespace detail {

// `co_return failing{why}` fails a task without throwing.
struct failing {
  failure why;
};

template <returnable T>
struct returning {
  template <std::same_as<failing> Failing>
  void return_value(Failing&& given) noexcept {
    outcome.set_failure(std::forward<Failing>(given).why);
  }
  template <std::convertible_to<T> Value = T>
  void return_value(Value&& value) {
    if constexpr (std::is_reference_v<T>)
      outcome.set_value(static_cast<T>(value));
    else
      outcome.set_value(std::forward<Value>(value));
  }
  void return_value(...) WEFT_MISUSE(
      "this does not convert to the task's result. For another task's, write co_return co_await");
  result<T> outcome{failure()};
};

template <>
struct returning<void> {
  void return_void() noexcept { outcome.set_value(); }
  result<> outcome{failure()};
};

// Whether a task<T> can be all that a strand does: see task_promise::final_suspend().
template <class T>
concept can_end_strand = returnable<T> && std::is_nothrow_move_constructible_v<storable<T>>;

struct suspend_unless : std::suspend_always {
  [[nodiscard]] bool await_ready() const noexcept { return done; }
  bool done;
};

template <returnable T>
struct task_promise : strand_promise, returning<T> {
  task<T> get_return_object() noexcept {
    return task<T>(std::coroutine_handle<task_promise>::from_promise(*this));
  }
  std::suspend_always initial_suspend() noexcept { return {}; }

  // An outermost frame hands over its result and frees itself, which spares a G two indirect calls.
  // If it failed, the strand's step() comes next.
  [[gnu::always_inline]] suspend_unless final_suspend() noexcept {
    if constexpr (can_end_strand<T>) {
      if (is_outermost()) {
        strand& self = running_on();
        const bool succeeded = static_cast<bool>(this->outcome);
        static_cast<result<T>*>(result_at())->set(std::move(this->outcome));
        self.frame = nullptr;
        if (succeeded) [[likely]]
          self.paused = strand::pause::end;
        return {{}, true};
      }
    }
    leave();
    return {{}, false};
  }

  void unhandled_exception() noexcept { this->outcome.set_failure(failure::current()); }

  void yield_value(...) WEFT_MISUSE("a task cannot co_yield: make it a weft::async_generator");
};

struct task_access;

}  // namespace detail

template <returnable T>
class [[nodiscard("a task does nothing until it is awaited or given to go()")]] task {
 public:
  using promise_type = detail::task_promise<T>;
  using value_type = T;

  task() = default;
  task(const task&) WEFT_MISUSE("a task runs once and cannot be copied: std::move it");
  task(task&& other) noexcept : frame_(std::exchange(other.frame_, nullptr)) {}
  task& operator=(task&& other) noexcept {
    task replaced(std::move(other));
    std::swap(frame_, replaced.frame_);
    return *this;
  }
  ~task() {
    if (frame_) [[unlikely]]
      detail::destroy_frame(frame_);
  }

  // Whether it is still to be awaited.
  [[nodiscard]] bool valid() const noexcept { return frame_ && !frame_.promise().entered(); }

  // Or `while (auto line = in.read_line())` would compile, and never end.
  explicit operator bool() const WEFT_MISUSE("this is a task and not its result: co_await it");
  template <std::same_as<T> Result>
  operator Result() const WEFT_MISUSE("this is a task and not its result: co_await it");

  bool start(strand& self) {
    if (!valid()) [[unlikely]]
      detail::throw_spent_task();
    if constexpr (alignof(promise_type) > promise_type::usual_offset) detail::hide_frames(self);
    frame_.promise().enter(self, frame_);
    return false;
  }

  result<T> finish() {
    // Not a move of the whole: that would be one load, which stalls after the narrower stores.
    result<T> outcome{failure()};
    outcome.set(std::move(frame_.promise().outcome));
    std::exchange(frame_, nullptr).destroy();
    return outcome;
  }

 private:
  friend promise_type;
  friend detail::task_access;
  explicit task(std::coroutine_handle<promise_type> frame) noexcept : frame_(frame) {}

  std::coroutine_handle<promise_type> frame_;
};

namespace detail {

// A task that a G can run as its outermost frame, with no start() or finish().
template <class A>
concept bare_task =
    std::same_as<A, task<typename A::value_type>> && can_end_strand<typename A::value_type> &&
    alignof(typename A::promise_type) <= strand_promise::usual_offset;

struct task_access {
  // The frame, for a strand to keep until it runs. Null if the task is spent.
  template <bare_task Task>
  static std::coroutine_handle<> release(Task& whole) noexcept {
    if (!whole.valid()) [[unlikely]]
      return nullptr;
    return std::exchange(whole.frame_, nullptr);
  }

  // Has the strand's frame, if there is one, leave its result in `into`.
  template <bare_task Task>
  static void enter(strand& self, result<typename Task::value_type>& into) noexcept {
    using handle = std::coroutine_handle<typename Task::promise_type>;
    if (self.frame) [[likely]]
      handle::from_address(self.frame.address()).promise().enter_outermost(self, &into);
  }
};

}  // namespace detail

}  // namespace weft
