// What the promises of tasks and async generators share: their place in a strand's chain of
// frames, and how they await.
#pragma once

#include <coroutine>
#include <cstddef>
#include <source_location>
#include <utility>

#include <weft/core/awaitable.h>
#include <weft/core/internal/block_cache.h>

// g++ gives this warning for the frame of any coroutine in a header that holds a lambda, although
// such a frame is private to its function. Users' callables make that of weft's templates.
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wsubobject-linkage"
#endif

namespace weft::detail {

// `Op` is a reference, unless the operation had to be made here.
template <operation Op>
struct operation_awaiter {
  bool await_ready() { return op.start(self); }
  void await_suspend(std::coroutine_handle<> /*already the strand's frame*/) const noexcept {}
  decltype(auto) await_resume() { return op.finish().value(); }

  Op op;
  strand& self;
};

class strand_promise : public cached {
 public:
  // Makes `mine`, this promise's coroutine, the next to run on `self`.
  void enter(strand& self, std::coroutine_handle<> mine) noexcept {
    strand_ = &self;
    caller_ = std::exchange(self.frame, mine);
  }

  [[nodiscard]] bool entered() const noexcept { return strand_ != nullptr; }

  // Gives the strand back to whoever entered. The coroutine must suspend next.
  void leave() noexcept { strand_->frame = caller_; }

  template <operation Op>
  operation_awaiter<Op&> await_transform(
      Op&& op, std::source_location at = std::source_location::current()) noexcept {
    awaiting_at_ = at;
    return {op, *strand_};
  }

  template <foreign_awaitable A>
  operation_awaiter<foreign_operation<A&&>> await_transform(
      A&& awaitable, std::source_location at = std::source_location::current()) noexcept {
    awaiting_at_ = at;
    return {foreign_operation<A&&>(std::forward<A>(awaitable)), *strand_};
  }

  // For dump(), which knows a frame but not its type. The promise is found at this offset, unless
  // it is aligned to more: then the strand must be told, by hide_frames().
  static constexpr std::size_t usual_offset = 2 * sizeof(void*);
  [[nodiscard]] std::coroutine_handle<> caller() const noexcept { return caller_; }
  [[nodiscard]] std::source_location awaiting_at() const noexcept { return awaiting_at_; }

 private:
  strand* strand_ = nullptr;
  std::coroutine_handle<> caller_;
  std::source_location awaiting_at_;
};

void hide_frames(strand& self);
[[nodiscard]] bool hides_frames(const strand& self) noexcept;

// Destroys a suspended frame. Frames own frames through their arguments and locals; however long
// such a chain is, the stack stays bounded.
WEFT_PER_THREAD void destroy_frame(std::coroutine_handle<> frame) noexcept;

}  // namespace weft::detail
