// generator<T, Send, Return>: a function that pauses at each co_yield. It needs no runtime.
//
//   weft::generator<int> naturals() { for (int i = 0;; ++i) co_yield i; }
//   for (int i : naturals() | std::views::take(3)) ...
//
// Nothing runs until the first item is asked for. T may be move-only or an lvalue reference; an
// item is copied only when the body yields an lvalue and T is no reference. The body cannot
// co_await: see <weft/core/async_generator.h>.
//
// A Send other than void makes it two-way. A co_yield then gives a std::optional<Send> (what send()
// passed, or nothing after next()), and throw_in() and close() can make it throw. That has to be
// asked for, since a co_yield that may throw costs half as much again. If there is nothing to send,
// use std::monostate.
//
// Errors: an exception that leaves the body is thrown at the consumer, and ends the generator.
// Resuming one that is running, or was moved from, throws std::logic_error.
//
// Lifetimes: a yielded reference is valid until the generator is resumed. Dropping a generator
// destroys its locals, and enters no catch block. As with any coroutine, what reference arguments
// refer to, and a lambda's captures, must outlive it.
//
// Cancellation: it never waits, so none reaches it.
// Threads: one at a time, and it may move between them.
#pragma once

#include <concepts>
#include <coroutine>
#include <exception>
#include <optional>
#include <ranges>
#include <type_traits>
#include <utility>

#include <weft/core/generator/internal/generator_frame.h>
#include <weft/core/generator/internal/pull_iterator.h>
#include <weft/core/generator/yielding.h>
#include <weft/core/internal/misuse.h>
#include <weft/core/task/task.h>

namespace weft {

template <yieldable T, returnable Send = void, returnable Return = void>
class generator;

namespace detail {

template <returnable Send>
struct receiving_frame : generator_frame {
  std::optional<storable<Send>> resumed() {
    raise_if_failed();
    return take_item<Send>(static_cast<item_pointer<Send>>(std::exchange(sent_, nullptr)));
  }
};

template <>
struct receiving_frame<void> : generator_frame {};

template <yieldable T, returnable Send, returnable Return>
class generator_promise : public yielding<T, receiving_frame<Send>>, public returning<Return> {
  template <returnable InnerReturn>
  struct delegating : std::suspend_always {
    InnerReturn await_resume() {
      const auto ended = generator_chain::reclaim(inner);
      outer.raise_if_failed();
      return std::move(static_cast<generator_promise<T, Send, InnerReturn>&>(inner).outcome)
          .value();
    }
    generator_frame& outer;
    generator_frame& inner;
  };

  template <class Range>
  static generator<T, Send> each_of(Range& range) {
    for (auto&& item : range) co_yield static_cast<T>(std::forward<decltype(item)>(item));
  }

  // For a generator whose types differ, so that it cannot join the chain.
  template <owned_generator Inner>
  static generator<T, Send> relay(Inner& inner) {
    for (auto* item = generator_access::advance_owned(inner); item != nullptr;) {
      T converted = static_cast<T>(*item);
      std::exception_ptr thrown;
      try {
        co_yield interruptible<T>(std::forward<T>(converted));
      } catch (const generator_exit&) {
        inner.close();
        throw;
      } catch (...) {
        thrown = std::current_exception();
      }
      if (!thrown) {
        item = generator_access::advance_owned(inner);
      } else if constexpr (requires { inner.throw_in(thrown); }) {
        item = generator_access::advance(inner, std::move(thrown));
      } else {
        std::rethrow_exception(thrown);
      }
    }
  }

  struct raising : std::suspend_always {
    void await_resume() { frame.raise_if_failed(); }
    generator_frame& frame;
  };

 public:
  generator<T, Send, Return> get_return_object() noexcept {
    return generator<T, Send, Return>(
        generator_chain(*this, std::coroutine_handle<generator_promise>::from_promise(*this)));
  }

  using yielding<T, receiving_frame<Send>>::yield_value;

  template <returnable InnerReturn>
  delegating<InnerReturn> yield_value(yield_from<generator<T, Send, InnerReturn>> inner) {
    return {{}, *this, inner.source().chain_.lend_to(*this)};
  }

  template <range_of<T> Range>
  delegating<void> yield_value(yield_from<Range> inner) {
    auto&& range = inner.source();
    if constexpr (owned_generator<Range>)
      return yield_value(yield_from(relay(range)));
    else
      return yield_value(yield_from(each_of(range)));
  }

  // A template, so that `co_yield {}` still makes a T.
  raising yield_value(std::same_as<interruptible<T>> auto item) noexcept {
    this->mark_interruptible();
    this->offer(item.address());
    return {{}, *this};
  }

  void await_transform(...) WEFT_MISUSE("a generator cannot wait: make it a weft::async_generator");
};

}  // namespace detail

template <yieldable T, returnable Send, returnable Return>
class [[nodiscard("a generator does nothing until it is read")]] generator
    : public std::ranges::view_base {
 public:
  using promise_type = detail::generator_promise<T, Send, Return>;
  using item_type = T;
  static constexpr bool two_way = !std::is_void_v<Send>;

  generator() = default;

  // False if it was default-constructed or moved from.
  explicit operator bool() const noexcept { return chain_.present(); }
  // Whether it has returned, thrown or been closed.
  [[nodiscard]] bool done() const noexcept { return chain_.ended(); }

  // Runs to the next co_yield. Empty at the end, and ever after.
  std::optional<storable<T>> next() { return detail::take_item<T>(advance()); }

  // next(), but the co_yield where it is paused gives `value`. Throws std::logic_error if it has
  // not begun.
  std::optional<storable<T>> send(storable<Send> value)
    requires two_way
  {
    std::remove_reference_t<Send>& sent = value;
    return take(chain_.send(const_cast<std::remove_cvref_t<Send>*>(std::addressof(sent))));
  }

  // next(), but the co_yield where it is paused throws. If the body does not catch the exception,
  // or has not begun, or has ended, it comes back out. A generator_exit first closes the generators
  // that it delegates to, and is then thrown at its own co_yield.
  std::optional<storable<T>> throw_in(std::exception_ptr exception)
    requires two_way
  {
    return take(chain_.throw_in(std::move(exception)));
  }
  template <std::copy_constructible Exception>
    requires two_way
  std::optional<storable<T>> throw_in(Exception exception) {
    return throw_in(std::make_exception_ptr(std::move(exception)));
  }

  // Ends it now and destroys its locals. It may be repeated. A two-way generator first has
  // generator_exit thrown at the co_yield where it is paused: any other exception from the body
  // comes out, and a further co_yield is a std::logic_error.
  void close() { chain_.close(two_way); }

  // What the body gave to co_return. Throws std::logic_error if it has not, or after close().
  std::add_lvalue_reference_t<Return> returned()
    requires(!std::is_void_v<Return>)
  {
    auto* const promise = static_cast<promise_type*>(chain_.ended_frame());
    if (promise == nullptr || !promise->outcome)
      detail::throw_misuse("weft::generator: returned(), but it has not reached a co_return");
    return promise->outcome.value();
  }

  // The items that are left, as lvalues that may be moved from.
  detail::pull_iterator<generator, T> begin() noexcept {
    return detail::pull_iterator<generator, T>(*this);
  }
  [[nodiscard]] std::default_sentinel_t end() const noexcept { return {}; }

 private:
  template <yieldable, returnable, returnable>
  friend class detail::generator_promise;
  friend detail::generator_access;

  explicit generator(detail::generator_chain chain) noexcept : chain_(std::move(chain)) {}

  detail::item_pointer<T> advance() {
    return static_cast<detail::item_pointer<T>>(chain_.advance());
  }
  static std::optional<storable<T>> take(void* item) {
    return detail::take_item<T>(static_cast<detail::item_pointer<T>>(item));
  }

  detail::generator_chain chain_;
};

}  // namespace weft
