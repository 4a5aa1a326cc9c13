// An operation for a call that seldom has to wait, such as a read from a buffer. It needs no frame
// unless it does, and converts to a task.
#pragma once

#include <concepts>
#include <type_traits>
#include <utility>

#include <weft/core/internal/misuse.h>
#include <weft/core/task/task.h>

namespace weft::detail {

template <returnable T, operation Op>
task<T> as_task(Op whole) {
  co_return co_await whole;
}

// is_ready() tells whether conclude() can give the result now, and may throw if it has had no
// effect. If not, wait() is awaited first.
template <class Call>
concept call_with_shortcut = requires(Call& call) {
  { call.is_ready() } -> std::same_as<bool>;
  { call.wait() } -> std::same_as<task<>>;
  call.conclude();
};

template <call_with_shortcut Call>
class [[nodiscard("it must be awaited")]] shortcut_operation {
 public:
  using value_type = decltype(std::declval<Call&>().conclude());

  template <class... Arguments>
    requires std::constructible_from<Call, Arguments...>
  explicit shortcut_operation(std::in_place_t /*tag*/, Arguments&&... arguments)
      : call_(std::forward<Arguments>(arguments)...) {}

  [[gnu::always_inline]] bool start(strand& self) {
    waits_ = !call_.is_ready();
    return !waits_ || start_waiting(self);
  }

  bool try_alone() {
    waits_ = false;
    return call_.is_ready();
  }

  [[gnu::always_inline]] result<value_type> finish() {
    if (waits_) [[unlikely]] {
      if (result<> waited = waiting_.finish(); !waited) return std::move(waited).failure();
    }
    try {
      if constexpr (std::is_void_v<value_type>) {
        call_.conclude();
        return {};
      } else {
        return result<value_type>(std::in_place, call_.conclude());
      }
    } catch (...) {
      return failure::current();
    }
  }

  operator task<value_type>() && {  // NOLINT(*-explicit-*)
    return as_task<value_type>(std::move(*this));
  }

  explicit operator bool() const
      WEFT_MISUSE("this is an awaitable and not its result: co_await it");

 private:
  [[gnu::noinline]] bool start_waiting(strand& self) {
    waiting_ = call_.wait();
    return waiting_.start(self);
  }

  Call call_;
  task<> waiting_;
  bool waits_ = false;
};

}  // namespace weft::detail
