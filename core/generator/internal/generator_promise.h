// What the promises of both kinds of generator share.
//
// An item is never stored. It lives in the co_yield expression, which stays unfinished while the
// generator is paused, and the consumer is given its address.
#pragma once

#include <concepts>
#include <coroutine>
#include <iterator>
#include <memory>
#include <type_traits>

#include <weft/core/generator/yielding.h>
#include <weft/core/task/failure.h>

namespace weft::detail {

template <yieldable T>
using item_pointer = std::remove_reference_t<T>*;

// An item as its consumer may take it: to be moved from, unless it is a reference.
template <yieldable T>
T&& hand_over(item_pointer<T> item) noexcept {
  return static_cast<T&&>(*item);
}

template <class Range, class T>
concept range_of = requires(Range& range) {
  { *std::ranges::begin(range) } -> std::convertible_to<T>;
  std::ranges::end(range);
};

// Whether the exception being handled is a generator_exit.
bool handling_generator_exit() noexcept;
// Whether it is an error, and not something that only unwinds a G, generator, greenlet or thread.
bool handling_error() noexcept;
// What close() throws into a generator, and what it fails with if the generator yields.
failure exit_failure() noexcept;
failure yield_while_closing(const char* kind) noexcept;

// `co_yield interruptible<T>(item)` is a co_yield at which close() throws generator_exit even in a
// one-way generator. It is for the library's own, which have something to close in their turn.
template <yieldable T>
class interruptible {
 public:
  explicit interruptible(T&& item) noexcept
      : item_(const_cast<std::remove_cvref_t<T>*>(std::addressof(item))) {}
  [[nodiscard]] void* address() const noexcept { return item_; }

 private:
  void* item_;
};

// A co_yield. It gives what the frame's resumed() gives, if there is one; otherwise it keeps
// nothing.
template <class Frame>
struct pausing : std::suspend_always {
  explicit pausing(Frame& /*frame*/) noexcept {}
};

template <class Frame>
  requires requires(Frame& frame) { frame.resumed(); }
struct pausing<Frame> : std::suspend_always {
  explicit pausing(Frame& frame) noexcept : frame(frame) {}
  decltype(auto) await_resume() { return frame.resumed(); }
  Frame& frame;
};

// `Frame` has offer(address), called as it pauses.
template <yieldable T, class Frame>
class yielding : public Frame {
  using object = std::remove_reference_t<T>;

  struct copying : pausing<Frame> {
    copying(Frame& frame, const object& item) : pausing<Frame>(frame), copy(item) {}
    template <std::derived_from<Frame> Promise>
    void await_suspend(std::coroutine_handle<Promise> mine) noexcept {
      mine.promise().offer(std::addressof(copy));
    }
    T copy;
  };

 public:
  std::suspend_always initial_suspend() noexcept { return {}; }

  pausing<Frame> yield_value(T&& item) noexcept {
    this->offer(const_cast<std::remove_cv_t<object>*>(std::addressof(item)));
    return pausing<Frame>(*this);
  }

  // The consumer may move from what it gets, so it must not get the body's own variable.
  copying yield_value(const object& item)
    requires(!std::is_reference_v<T> && std::is_copy_constructible_v<T>)
  {
    return {*this, item};
  }
};

}  // namespace weft::detail
