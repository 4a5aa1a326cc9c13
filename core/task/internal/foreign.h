// Lets a G wait for an awaitable of another library.
//
// Such an awaitable resumes the handle that it was given, on any thread. Were that the task's own,
// the task would run outside the runtime. So it is given a relay, which only wakes the G.
#pragma once

#include <coroutine>
#include <optional>
#include <type_traits>
#include <utility>

#include <weft/core/task/operation.h>

namespace weft::detail {

template <class A>
concept standard_awaiter = requires(A& awaiter, std::coroutine_handle<> handle) {
  awaiter.await_ready() ? 0 : 1;
  awaiter.await_suspend(handle);
  awaiter.await_resume();
};

template <class A>
concept has_member_co_await = requires(A&& a) { std::forward<A>(a).operator co_await(); };
template <class A>
concept has_free_co_await = requires(A&& a) { operator co_await(std::forward<A>(a)); };

template <class A>
concept foreign_awaitable =
    !operation<A> && (standard_awaiter<A> || has_member_co_await<A> || has_free_co_await<A>);

template <foreign_awaitable A>
decltype(auto) awaiter_of(A&& awaitable) {
  if constexpr (has_member_co_await<A>)
    return std::forward<A>(awaitable).operator co_await();
  else if constexpr (has_free_co_await<A>)
    return operator co_await(std::forward<A>(awaitable));
  else
    return static_cast<A&>(awaitable);
}

// A suspended coroutine that wakes `sleeper` when it is resumed. The caller destroys it.
std::coroutine_handle<> make_relay(strand& sleeper);

// `A` is a reference if the awaitable is only borrowed. It cannot be cancelled.
template <foreign_awaitable A>
class foreign_operation {
  using awaiter_type = decltype(awaiter_of(std::declval<A>()));
  using resumed_type = decltype(std::declval<awaiter_type&>().await_resume());
  using value_type = std::conditional_t<std::is_rvalue_reference_v<resumed_type>,
                                        std::remove_reference_t<resumed_type>, resumed_type>;

 public:
  explicit foreign_operation(A&& awaitable) : awaitable_(std::forward<A>(awaitable)) {}
  foreign_operation(foreign_operation&& other) noexcept(std::is_nothrow_move_constructible_v<A>)
      : awaitable_(std::forward<A>(other.awaitable_)) {}
  ~foreign_operation() {
    if (relay_) relay_.destroy();
  }

  bool start(strand& self) {
    auto& awaiter = held_.emplace(awaitable_).awaiter;
    if (awaiter.await_ready()) return true;
    if (relay_) std::exchange(relay_, nullptr).destroy();
    relay_ = make_relay(self);
    self.make_findable();
    using verdict = decltype(awaiter.await_suspend(relay_));
    if constexpr (std::is_void_v<verdict>) {
      awaiter.await_suspend(relay_);
    } else if constexpr (std::is_same_v<verdict, bool>) {
      if (!awaiter.await_suspend(relay_)) return true;
    } else {
      awaiter.await_suspend(relay_).resume();
    }
    self.paused = strand::pause::park;
    return false;
  }

  result<value_type> finish() {
    auto& awaiter = held_.value().awaiter;  // NOLINT(bugprone-unchecked-optional-access)
    try {
      if constexpr (std::is_void_v<value_type>) {
        awaiter.await_resume();
        return {};
      } else {
        return result<value_type>(std::in_place, awaiter.await_resume());
      }
    } catch (...) {
      return failure::current();
    }
  }

 private:
  struct held {
    explicit held(std::remove_reference_t<A>& awaitable)
        : awaiter(awaiter_of(std::forward<A>(awaitable))) {}
    awaiter_type awaiter;
  };

  A awaitable_;
  std::optional<held> held_;
  std::coroutine_handle<> relay_;
};

}  // namespace weft::detail
