// Lets a case be written once, and run as a task, in a fiber or on a plain thread.
//
// A case is a coroutine whose return type is its form. As a `plain` it never suspends: each
// `co_await op` in it is a call of `weft::wait(op)`, on the caller's stack.
#pragma once

#include <concepts>
#include <coroutine>
#include <cstdint>
#include <type_traits>
#include <utility>

#include <weft/weft.h>

namespace everyday {

using std::int64_t;
using task = weft::task<int64_t>;

class [[nodiscard]] plain {
  template <weft::returnable T>
  struct ready : std::suspend_never {
    T await_resume() { return std::forward<T>(value); }
    T value;
  };

 public:
  struct promise_type {
    plain get_return_object() { return plain(*this); }
    std::suspend_never initial_suspend() noexcept { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    void return_value(int64_t given) noexcept { answer = given; }
    // No case lets an exception out unless it is broken, and this ends the program with its text.
    void unhandled_exception() noexcept { std::terminate(); }

    template <weft::awaitable A>
    [[gnu::always_inline]] auto await_transform(A&& awaited) {
      if constexpr (std::is_void_v<weft::awaited_t<A>>) {
        weft::wait(std::forward<A>(awaited));
        return std::suspend_never();
      } else {
        return ready<weft::awaited_t<A>>{{}, weft::wait(std::forward<A>(awaited))};
      }
    }
    ready<int64_t> await_transform(const plain& ended) { return {{}, ended.answer()}; }

    int64_t answer = 0;
  };

  plain(plain&& other) noexcept : frame_(std::exchange(other.frame_, nullptr)) {}
  ~plain() {
    if (frame_) frame_.destroy();
  }
  [[nodiscard]] int64_t answer() const { return frame_.promise().answer; }

 private:
  explicit plain(promise_type& promise) : frame_(decltype(frame_)::from_promise(promise)) {}
  std::coroutine_handle<promise_type> frame_;
};

template <class F>
concept form = std::same_as<F, task> || std::same_as<F, plain>;

weft::runtime& runtime();

// Starts the other side of a case: a task for a task, and otherwise a fiber.
template <form F, class... Parameters, std::convertible_to<Parameters>... Arguments>
weft::join_handle<int64_t> start(F (*partner)(Parameters...), Arguments... arguments) {
  if constexpr (std::same_as<F, task>) {
    return weft::go(partner, std::move(arguments)...);
  } else {
    return runtime().go_fiber(
        [partner](Arguments... own) { return partner(std::move(own)...).answer(); },
        std::move(arguments)...);
  }
}

}  // namespace everyday
