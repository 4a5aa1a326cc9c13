// select(arms...): waits until one arm can take effect, and lets that one alone do so. It gives a
// std::variant indexed like the arguments, with std::monostate for an arm that has no value.
//
//   auto got = co_await weft::select(jobs.recv(), stop.wait(), weft::sleep(1s));
//   if (got.index() == 0) work_on(std::get<0>(got));
//
//   select            picks at random among the arms that are ready, so that none starves
//   select_in_order   picks the first of them
//   try_select        picks as select does, but is a plain call that gives nothing if none is ready
//   only_if(c, arm)   is an arm that is never ready unless `c`
//
// Each acts as if at one instant: no arm is picked while an earlier one is ready, by
// select_in_order, and try_select gives nothing only if there was an instant with none ready.
//
// Arms are sends, receives, sleeps, tickers, join handles, the waits of events, wait groups,
// semaphores and locks, and whatever else derives from select_arm. A sleep that is over and a tick
// that is due are ready. A select's send never meets its own receive.
//
// Errors: the winner's is thrown, such as channel_closed or the exception of a joined G.
// Cancellation: throws `cancelled`, and no arm has taken effect.
// Threads: a select belongs to the G that awaits it. Other Gs may use the same sources meanwhile,
// except a ticker or a join handle, which takes one G at a time.
// Lifetimes: an rvalue is moved in; an lvalue is borrowed, as a ticker or a join handle should be.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>

#include <weft/core/internal/misuse.h>
#include <weft/core/task/awaitable.h>
#include <weft/core/task/task.h>
#include <weft/sched/channel/internal/selection.h>

namespace weft {

template <selectable A>
struct [[nodiscard]] conditional_arm {
  bool enabled;
  A arm;
};

template <selectable A>
conditional_arm<A> only_if(bool condition, A&& arm) {
  return {condition, std::forward<A>(arm)};
}

namespace detail {

template <selectable A>
A& arm_of(A& arm) noexcept {
  return arm;
}
template <selectable A>
A& arm_of(conditional_arm<A>& conditional) noexcept {
  return conditional.arm;
}

inline select_arm* if_enabled(select_arm& arm) noexcept { return &arm; }
template <selectable A>
select_arm* if_enabled(conditional_arm<A>& conditional) noexcept {
  return conditional.enabled ? &conditional.arm : nullptr;
}

}  // namespace detail

template <class A>
concept select_argument = requires(std::remove_reference_t<A>& given) { detail::arm_of(given); };

template <select_argument... Arms>
using select_result =
    std::variant<storable<awaited_t<decltype(detail::arm_of(std::declval<Arms&>()))>>...>;

template <select_argument... Arms>
class [[nodiscard("it must be awaited")]] select_operation {
 public:
  using value_type = select_result<Arms...>;

  explicit select_operation(detail::arm_order order, Arms&&... arms)
      : selection_(order), arms_(std::forward<Arms>(arms)...) {}

  bool start(strand& self) {
    lock_room locks;
    return selection_.start(self, list_arms(), locks);
  }

  result<value_type> finish() {
    lock_room locks;
    const waiter* const winner = selection_.conclude(locks);
    if (winner == nullptr) return failure::cancellation();
    return finish_from<0>(winner);
  }

  void undo(result<value_type>& outcome) { undo_from<0>(outcome.value()); }

  // In place of start() and finish().
  std::optional<value_type> poll() {
    lock_room locks;
    selection_.poll(list_arms(), locks);
    const waiter* const winner = selection_.conclude(locks);
    if (winner == nullptr) return std::nullopt;
    return finish_from<0>(winner).value();
  }

 private:
  using lock_room = std::array<source_lock, sizeof...(Arms)>;

  std::span<select_arm*> list_arms() noexcept {
    std::apply([this](auto&... arms) { listed_ = {detail::if_enabled(arms)...}; }, arms_);
    return listed_;
  }

  template <std::size_t Index>
  result<value_type> finish_from(const waiter* winner) {
    auto& arm = detail::arm_of(std::get<Index>(arms_));
    if constexpr (Index + 1 < sizeof...(Arms))
      if (detail::if_enabled(std::get<Index>(arms_)) != winner)
        return finish_from<Index + 1>(winner);
    auto outcome = arm.finish();
    if (!outcome) return std::move(outcome).failure();
    using given = typename decltype(outcome)::value_type;
    constexpr std::in_place_index_t<Index> where;
    if constexpr (std::is_void_v<given>)
      return result<value_type>(std::in_place, where);
    else
      return result<value_type>(std::in_place, where, std::forward<given>(outcome.value()));
  }

  template <std::size_t Index>
  void undo_from(value_type& got) {
    if constexpr (Index + 1 < sizeof...(Arms))
      if (got.index() != Index) return undo_from<Index + 1>(got);
    auto& arm = detail::arm_of(std::get<Index>(arms_));
    if constexpr (undoable<decltype(arm)>) {
      decltype(arm.finish()) outcome{failure()};
      if constexpr (!std::is_void_v<awaited_t<decltype(arm)>>)
        outcome.set_value(std::move(std::get<Index>(got)));
      arm.undo(outcome);
    }
  }

  detail::selection selection_;
  std::tuple<Arms...> arms_;
  std::array<select_arm*, sizeof...(Arms)> listed_{};
};

template <select_argument... Arms>
  requires(sizeof...(Arms) > 0)
select_operation<Arms...> select(Arms&&... arms) {
  return select_operation<Arms...>(detail::arm_order::random, std::forward<Arms>(arms)...);
}

template <select_argument... Arms>
  requires(sizeof...(Arms) > 0)
select_operation<Arms...> select_in_order(Arms&&... arms) {
  return select_operation<Arms...>(detail::arm_order::as_written, std::forward<Arms>(arms)...);
}

// From any G or thread.
template <select_argument... Arms>
  requires(sizeof...(Arms) > 0)
[[nodiscard]] std::optional<select_result<Arms...>> try_select(Arms&&... arms) {
  return select_operation<Arms&...>(detail::arm_order::random, arms...).poll();
}

#define WEFT_NO_ARM                                                                           \
  WEFT_MISUSE(                                                                                \
      "an arm is an operation such as recv(), send(x), sleep(d), wait() or readable(). Race " \
      "tasks and reads with when_any")
template <class... Arms>
  requires(!(select_argument<Arms> && ...))
task<> select(Arms&&...) WEFT_NO_ARM;
template <class... Arms>
  requires(!(select_argument<Arms> && ...))
task<> select_in_order(Arms&&...) WEFT_NO_ARM;
template <class... Arms>
  requires(!(select_argument<Arms> && ...))
auto try_select(Arms&&...) WEFT_NO_ARM;
template <class A>
  requires(!selectable<A>)
auto only_if(bool, A&&) WEFT_NO_ARM;
#undef WEFT_NO_ARM

}  // namespace weft
