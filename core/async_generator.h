// async_generator<T>: a generator that may co_await anything between its yields.
//
//   weft::async_generator<int> ticks() {
//     for (int i = 0;; ++i) { co_await weft::sleep(1s); co_yield i; }
//   }
//   auto each = ticks();
//   while (auto tick = co_await each.next()) ...      // in a fiber: weft::wait(each.next())
//
// The body runs only during a next(), as part of the G that awaits it. T may be move-only or an
// lvalue reference; an item is copied only when the body yields an lvalue and T is no reference.
//
// Errors: an exception that leaves the body is thrown by next(), and ends the generator. Reading
// one that is running, or was moved from, throws std::logic_error.
//
// Cancellation: it reaches whatever the body is waiting for, and so ends the body. Every later
// next() throws std::logic_error, so that a cut-off stream never looks like a whole one. To time
// out and go on, put the timeout inside the body, or read through a channel.
//
// Lifetimes: a yielded reference is valid until the generator is resumed. Dropping a generator
// destroys its locals and never waits; close() lets it wait. It must not be moved or destroyed
// while a next() or a close() is under way. As with any coroutine, what reference arguments refer
// to, and a lambda's captures, must outlive it.
//
// Threads: one G at a time, and it may pass from one to another.
#pragma once

#include <concepts>
#include <coroutine>
#include <optional>
#include <utility>

#include <weft/core/generator/internal/async_generator_frame.h>
#include <weft/core/generator/internal/pull_iterator.h>
#include <weft/core/generator/yielding.h>
#include <weft/core/internal/misuse.h>

namespace weft {

template <yieldable T>
class async_generator;

namespace detail {

template <class Held>
class async_generator_source;

// close() only drops a generator that has not begun. That will not do for one whose arguments are
// sources that may have. Such a one is passed through closing_early(), and its body begins with
// `co_yield exit_point()`, which throws generator_exit if it is being closed and otherwise goes on.
struct exit_point {};
template <yieldable T>
async_generator<T> closing_early(async_generator<T> fresh) noexcept {
  fresh.chain_.regard_as_begun();
  return fresh;
}

template <yieldable T>
class async_generator_promise : public yielding<T, async_generator_frame> {
  struct delegating : std::suspend_always {
    [[nodiscard]] bool await_ready() const noexcept { return inner == nullptr; }
    void await_resume() { async_generator_chain::reclaim(outer, inner); }
    async_generator_frame& outer;
    async_generator_frame* inner;
  };

  template <range_of<T> Range>
  static async_generator<T> each_of(Range& range) {
    for (auto&& item : range) co_yield static_cast<T>(std::forward<decltype(item)>(item));
  }

  template <owned_generator Inner>
  static async_generator<T> relay(Inner& inner) {
    try {
      co_yield yield_from(inner);
    } catch (const generator_exit&) {
      inner.close();
      throw;
    }
  }

  template <class Borrowed>
    requires requires(Borrowed& source) {
      { source.next() } -> operation;
    }
  static async_generator<T> each_of(Borrowed& source) {
    using given = typename awaited_t<decltype(source.next())>::value_type;
    const issuing receipts([&]() -> const receipt& {
      const receipt& from = generator_access::item_receipt(source);
      return std::same_as<T, given> ? from : from.changed();
    });
    co_yield receipts;
    while (auto item = co_await source.next()) co_yield static_cast<T>(std::move(*item));
  }

 public:
  async_generator<T> get_return_object() noexcept {
    return async_generator<T>(async_generator_chain(
        *this, std::coroutine_handle<async_generator_promise>::from_promise(*this)));
  }
  void return_void() noexcept {}

  using yielding<T, async_generator_frame>::yield_value;

  // A template, so that `co_yield {}` still makes a T.
  delegating yield_value(std::same_as<exit_point> auto /*tag*/) noexcept {
    return {{}, *this, nullptr};
  }

  std::suspend_never yield_value(const std::derived_from<receipt_issuer> auto& issuer) noexcept {
    this->issue_receipts(issuer);
    return {};
  }

  template <class Source>
  delegating yield_value(yield_from<Source> inner) {
    auto&& source = inner.source();
    if constexpr (std::convertible_to<Source, async_generator<T>>) {
      async_generator<T> owned = inner.source();
      return {{}, *this, owned.chain_.lend_to(*this)};
    } else {
      static_assert(std::is_lvalue_reference_v<Source> || range_of<Source, T>,
                    "weft::yield_from: the items are of another type. Convert them with map().");
      if constexpr (owned_generator<Source>)
        return yield_value(yield_from(relay(source)));
      else
        return yield_value(yield_from(each_of(source)));
    }
  }
};

}  // namespace detail

template <yieldable T>
class [[nodiscard("a generator does nothing until it is read")]] async_generator {
 public:
  using promise_type = detail::async_generator_promise<T>;
  using item_type = T;

  class [[nodiscard("next() does nothing until it is awaited")]] next_operation {
   public:
    using plain_value = void;

    bool start(strand& self) { return chain_->start_next(self); }
    bool start_from_task(strand& self) { return chain_->start_next_in_place(self); }

    result<std::optional<storable<T>>> finish() {
      using outcome = result<std::optional<storable<T>>>;
      if (auto* item = static_cast<detail::item_pointer<T>>(chain_->finish_next())) [[likely]] {
        try {
          return outcome(std::in_place, std::in_place, detail::hand_over<T>(item));
        } catch (...) {
          return failure::current();
        }
      }
      if (failure failed = chain_->take_failure()) return failed;
      return outcome(std::in_place);
    }

    void undo(result<std::optional<storable<T>>>& outcome) {
      if (auto& got = outcome.value())
        detail::report_dropped(chain_->item_receipt().hand_back(std::addressof(*got)));
    }

   private:
    friend async_generator;
    explicit next_operation(detail::async_generator_chain& chain) noexcept : chain_(&chain) {}
    detail::async_generator_chain* chain_;
  };

  class [[nodiscard("close() does nothing until it is awaited")]] close_operation {
   public:
    bool start(strand& self) { return chain_->start_close(self); }

    result<> finish() {
      if (failure failed = chain_->finish_close()) return failed;
      return {};
    }

   private:
    friend async_generator;
    explicit close_operation(detail::async_generator_chain& chain) noexcept : chain_(&chain) {}
    detail::async_generator_chain* chain_;
  };

  async_generator() = default;

  // False if it was default-constructed or moved from.
  explicit operator bool() const noexcept { return chain_.present(); }
  // Whether it has returned, thrown or been closed.
  [[nodiscard]] bool done() const noexcept { return chain_.ended(); }

  // Runs to the next co_yield. Gives a std::optional<T>: empty at the end, and ever after.
  next_operation next() noexcept { return next_operation(chain_); }
  void begin()
      WEFT_MISUSE("a for loop cannot wait: write while (auto item = co_await items.next())");
  void end() = delete;

  // Ends it now, by throwing generator_exit at the co_yield where it is paused, and waits while it
  // cleans up. Any other exception from the body comes out; a further co_yield is a
  // std::logic_error. It may be repeated. Cancellation: it reaches the clean-up, unless that is
  // shielded; either way the generator is over afterwards.
  close_operation close() noexcept { return close_operation(chain_); }

 private:
  friend promise_type;
  friend detail::generator_access;
  friend async_generator detail::closing_early<T>(async_generator) noexcept;
  template <class Held>
  friend class detail::async_generator_source;
  explicit async_generator(detail::async_generator_chain chain) noexcept
      : chain_(std::move(chain)) {}

  [[nodiscard]] const detail::receipt& item_receipt() const { return chain_.item_receipt(); }

  detail::async_generator_chain chain_;
};

}  // namespace weft
