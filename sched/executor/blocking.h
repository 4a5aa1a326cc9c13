// blocking(f): awaits a function that blocks its thread, such as a call into a database library.
//
//   auto rows = co_await weft::blocking([&] { return query(database, sql); });
//
// The G's P goes on with other Gs meanwhile. The result or exception of `f` comes out of the
// await.
//
// Threads: it runs on a thread of the runtime, in parallel with Gs. It sees the caller's
// task_locals, and may call go(), and wait(), which blocks.
// Lifetimes: the operation owns `f`. The await outlasts the call, so `f` may borrow locals.
//
// Cancellation: a call that has not begun, because options::max_threads is reached, is dropped. One
// that has is waited for and its result returned. `f` may take a std::stop_token to hear of it. A
// std::stop_callback on that runs inside the scheduler, and must be quick.
//
// With options::single_thread, `f` runs in place, and nothing else runs until it returns.
#pragma once

#include <concepts>
#include <stop_token>
#include <type_traits>
#include <utility>
#include <variant>

#include <weft/sched/executor/internal/blocking_call.h>

namespace weft {

template <class F>
concept blocking_function = std::invocable<F&> || std::invocable<F&, std::stop_token>;

template <blocking_function F>
class [[nodiscard("it must be awaited")]] blocking_operation final : public detail::blocking_call {
  static constexpr bool stoppable = std::invocable<F&, std::stop_token>;
  using value_type = typename std::conditional_t<stoppable, std::invoke_result<F&, std::stop_token>,
                                                 std::invoke_result<F&>>::type;

 public:
  explicit blocking_operation(F function) : function_(std::move(function)) {}

  result<value_type> finish() {
    if (was_cancelled()) return failure::cancellation();
    return std::move(outcome_);
  }

 private:
  value_type call() {
    if constexpr (stoppable)
      return function_(stop_.get_token());
    else
      return function_();
  }

  void invoke() override {
    if constexpr (std::is_void_v<value_type>) {
      call();
      outcome_.set_value();
    } else {
      outcome_.set_value(call());
    }
  }

  [[nodiscard]] detail::call_history& history() const noexcept override {
    static constinit detail::call_history of_this_type;
    return of_this_type;
  }

  void fail(failure error) noexcept override { outcome_.set_failure(std::move(error)); }

  void request_stop() noexcept override {
    if constexpr (stoppable) stop_.request_stop();
  }

  F function_;
  [[no_unique_address]] std::conditional_t<stoppable, std::stop_source, std::monostate> stop_;
  result<value_type> outcome_{failure()};
};

template <blocking_function F>
blocking_operation<F> blocking(F function) {
  return blocking_operation<F>(std::move(function));
}

}  // namespace weft
