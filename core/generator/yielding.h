// The words that the bodies of both kinds of generator use.
#pragma once

#include <concepts>
#include <type_traits>
#include <utility>

namespace weft {

// What a generator can yield: values that can be moved, or lvalue references.
template <class T>
concept yieldable =
    std::is_lvalue_reference_v<T> ||
    (std::is_object_v<T> && std::is_move_constructible_v<T> && std::same_as<T, std::decay_t<T>>);

// What close() throws at the co_yield where an async or a two-way generator is paused. It is no
// std::exception, so that a retry loop cannot swallow it. The body may catch it to clean up, but
// must not yield again.
struct generator_exit final {};

// `co_yield yield_from(source)` yields each item of a generator, a pipeline or a range.
//
// A generator of the same kind, item type and Send type, passed as an rvalue, is delegated to: an
// item then costs the same at any depth, send(), throw_in() and close() reach the innermost
// generator, and the co_yield gives its return value. Any other rvalue generator is read item by
// item; close() reaches it too, and so does throw_in() if it is two-way. An lvalue is only
// borrowed: it is read item by item, and left open.
//
// As in Python, close() ends the innermost generator first. The co_yield that delegated to it then
// throws generator_exit, or the error with which that close failed.
template <class Source>
class [[nodiscard("write co_yield weft::yield_from(...)")]] yield_from {
 public:
  explicit yield_from(Source&& source) noexcept : source_(source) {}
  [[nodiscard]] Source&& source() const noexcept { return std::forward<Source>(source_); }

 private:
  Source& source_;
};

template <class Source>
yield_from(Source&&) -> yield_from<Source>;

}  // namespace weft
