// What the promises of tasks and async generators share: their place in a strand's chain of
// frames, and how they await.
#pragma once

#include <concepts>
#include <coroutine>
#include <cstddef>
#include <cstdint>
#include <source_location>
#include <type_traits>
#include <utility>

#include <weft/core/internal/misuse.h>
#include <weft/core/memory/internal/block_cache.h>
#include <weft/core/task/awaitable.h>

// g++ gives this warning for the frame of any coroutine in a header that holds a lambda, although
// such a frame is private to its function. Users' callables make that of weft's templates.
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wsubobject-linkage"
#endif

namespace weft::detail {

class async_generator_frame;
class strand_promise;

// An operation that a move leaves as it was may say so with a type `plain_value`. clang then drops
// the temporary, which spares the frame a pointer and each await a load. g++ would keep both.
#if defined(__clang__)
template <class Op>
concept moves_into_awaiter = requires { typename Op::plain_value; };
#else
template <class Op>
concept moves_into_awaiter = false;
#endif

// `Op` is a reference, unless the operation was made or moved here. Each await of a frame has one,
// so it keeps nothing that the promise has.
template <operation Op>
struct operation_awaiter {
  static constexpr bool await_ready() noexcept { return false; }
  template <std::derived_from<strand_promise> Promise>
  [[gnu::always_inline]] bool await_suspend(std::coroutine_handle<Promise> mine) {
    strand& self = mine.promise().running_on();
    // An operation may resume a generator in this call, if a task awaits it with no adaptor between
    // them. A generator's own awaits never do, so the stack stays flat.
    if constexpr (requires { op.start_from_task(self); } &&
                  !std::is_base_of_v<async_generator_frame, Promise>)
      return !op.start_from_task(self);
    else
      return !op.start(self);
  }
  [[gnu::always_inline]] decltype(auto) await_resume() { return op.finish().value(); }

  Op op;
};

class strand_promise : public cached {
 public:
  // Makes `mine`, this promise's coroutine, the next to run on `self`.
  void enter(strand& self, std::coroutine_handle<> mine) noexcept {
    strand_ = &self;
    caller_ = std::exchange(self.frame, mine).address();
  }

  // The same for the outermost coroutine, which is to end the strand and leave its result at an
  // address. That takes the caller's place, and is told from one by being odd.
  void enter_outermost(strand& self, void* result_at) noexcept {
    strand_ = &self;
    caller_ = static_cast<char*>(result_at) + 1;
  }
  [[nodiscard]] bool is_outermost() const noexcept {
    return (reinterpret_cast<std::uintptr_t>(caller_) & 1U) != 0;
  }
  [[nodiscard]] void* result_at() const noexcept { return static_cast<char*>(caller_) - 1; }

  [[nodiscard]] bool entered() const noexcept { return strand_ != nullptr; }
  [[nodiscard]] strand& running_on() const noexcept { return *strand_; }

  // Gives the strand back to whoever entered. The coroutine must suspend next.
  void leave() noexcept { strand_->frame = std::coroutine_handle<>::from_address(caller_); }

  template <operation Op>
  operation_awaiter<std::conditional_t<moves_into_awaiter<Op>, Op, Op&>> await_transform(
      Op&& op, std::source_location at = std::source_location::current()) noexcept {
    awaiting_at_ = at;
    return {static_cast<std::conditional_t<moves_into_awaiter<Op>, Op&&, Op&>>(op)};
  }

  template <foreign_awaitable A>
  operation_awaiter<foreign_operation<A&&>> await_transform(
      A&& awaitable, std::source_location at = std::source_location::current()) noexcept {
    awaiting_at_ = at;
    return {foreign_operation<A&&>(std::forward<A>(awaitable))};
  }

  void await_transform(...) WEFT_MISUSE(
      "this is no awaitable. A plain call needs no co_await. Await a channel's recv(), an event's "
      "wait() or an async_generator's next(); loop over a generator; call a std::future's get() in "
      "weft::blocking");

  // For dump(), which knows a frame but not its type. The promise is found at this offset, unless
  // it is aligned to more: then the strand must be told, by hide_frames().
  static constexpr std::size_t usual_offset = 2 * sizeof(void*);
  [[nodiscard]] std::coroutine_handle<> caller() const noexcept {
    return std::coroutine_handle<>::from_address(is_outermost() ? nullptr : caller_);
  }
  [[nodiscard]] std::source_location awaiting_at() const noexcept { return awaiting_at_; }

 private:
  strand* strand_ = nullptr;
  void* caller_ = nullptr;
  std::source_location awaiting_at_;
};

[[noreturn]] void throw_spent_task();
[[nodiscard]] failure spent_task_failure() noexcept;

void hide_frames(strand& self);
[[nodiscard]] bool hides_frames(const strand& self) noexcept;

// Destroys a suspended frame. Frames own frames through their arguments and locals; however long
// such a chain is, the stack stays bounded.
WEFT_PER_THREAD void destroy_frame(std::coroutine_handle<> frame) noexcept;

}  // namespace weft::detail
