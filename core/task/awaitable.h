// What co_await and wait() accept: weft's operations, and the standard awaitables of other
// libraries. A G comes back to the runtime after one of the latter, whichever thread completed it,
// but cannot be cancelled while it waits there.
#pragma once

#include <type_traits>
#include <utility>

#include <weft/core/task/internal/foreign.h>
#include <weft/core/task/operation.h>

namespace weft {

template <class A>
concept awaitable = operation<A> || detail::foreign_awaitable<A>;

namespace detail {

template <awaitable A>
struct operation_for {
  using type = A;
};
template <foreign_awaitable A>
struct operation_for<A> {
  using type = foreign_operation<A>;
};

// How an adaptor holds an argument that was deduced as `A&&`: it owns an rvalue, and borrows an
// lvalue.
template <awaitable A>
using held_operation = typename operation_for<A>::type;

}  // namespace detail

// What awaiting an A gives.
template <awaitable A>
using awaited_t =
    typename decltype(std::declval<detail::held_operation<A>&>().finish())::value_type;

}  // namespace weft
