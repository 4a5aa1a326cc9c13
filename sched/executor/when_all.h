// when_all and when_any: await several things in parallel.
//
//   auto [user, orders] = co_await weft::when_all(load_user(id), load_orders(id));
//   auto [reply, gave_up] = co_await weft::when_any(ask(server), weft::sleep(1s));
//
// Each argument runs as a G of its own, and they may begin in any order. A P takes them depth
// first, so a recursive when_all keeps little alive, and idle Ps steal the largest pieces. The
// await ends only when all have. In the results, void stands as std::monostate and a reference as a
// std::reference_wrapper.
//
// Errors: the first cancels the others and is thrown; later_errors() has the rest.
// Cancellation: it reaches every child. when_all then throws `cancelled` unless all had finished,
// and drops the results of those that had. when_any gives any result that there is.
// Before either throws, the values of recv()s go back to their channels, and the permits of
// acquire()s to their semaphores.
// Lifetimes: an rvalue argument is moved in; an lvalue is borrowed.
// Threads: the children may run in parallel, so what they share needs a lock.
// Misuse: a second await throws std::logic_error.
#pragma once

#include <concepts>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include <weft/core/internal/misuse.h>
#include <weft/core/task/task.h>
#include <weft/sched/executor/internal/child.h>

namespace weft {

namespace detail {

enum class gather : bool { all, any };

template <gather Mode, returnable T>
using gathered_t = std::conditional_t<Mode == gather::any, std::optional<storable<T>>, storable<T>>;

template <gather Mode, returnable T>
gathered_t<Mode, T> gather_one(result<T>& outcome) {
  if constexpr (Mode == gather::any)
    return std::move(outcome).optional();
  else if constexpr (std::is_void_v<T>)
    return {};
  else if constexpr (std::is_reference_v<T>)
    return outcome.value();
  else
    return std::move(outcome.value());
}

// For what gather_one() gave.
template <gather Mode, std::derived_from<child_routine> Child>
void undo_one(Child& child, auto& gathered, failure& errors) {
  if constexpr (Mode == gather::all)
    child.undo(gathered, errors);
  else if (gathered)
    child.undo(*gathered, errors);
}

template <gather Mode, awaitable A>
struct child_for {
  using type = child_operation<A>;
};
template <awaitable A>
  requires bare_task<A>
struct child_for<gather::all, A> {
  using type = child_task<A>;
};

// The children of a when_any that lose end as cancelled, which is no failure if one has a value.
template <gather Mode>
bool spoils(const failure& why, const child_group& group, bool any_value) noexcept {
  return Mode == gather::all || why.is_error() || !group.was_launched() || !any_value;
}

template <gather Mode, awaitable... A>
class [[nodiscard("it must be awaited")]] gather_each {
 public:
  using value_type = std::tuple<gathered_t<Mode, awaited_t<A>>...>;

  [[gnu::always_inline]] explicit gather_each(A&&... arguments)
      : children_(std::forward<A>(arguments)...) {}
  gather_each(gather_each&&) = default;  // NOLINT(*-noexcept-move-*): as its children's are.
  [[gnu::always_inline]] ~gather_each() = default;

  [[gnu::always_inline]] bool start(strand& self) {
    return start_each(routine::of(self), indices());
  }
  [[gnu::always_inline]] result<value_type> finish() { return finish_each(indices()); }

  void undo(result<value_type>& outcome)
    requires(undoable<A> || ...)
  {
    undo_each(outcome.value(), indices());
  }

 private:
  using indices = std::index_sequence_for<A...>;

  template <std::size_t... I>
  [[gnu::always_inline]] bool start_each(routine& parent, std::index_sequence<I...> /*each*/) {
    child_routine* last = nullptr;
    if (group_.open(parent)) [[likely]]
      ((last = group_.add(parent, last, std::get<I>(children_))), ...);
    return group_.launch(parent, last, sizeof...(A));
  }

  template <std::size_t... I>
  [[gnu::always_inline]] result<value_type> finish_each(std::index_sequence<I...> /*each*/) {
    failure& why = group_.close();
    if (why &&
        spoils<Mode>(why, group_, (static_cast<bool>(std::get<I>(children_).outcome) || ...)))
        [[unlikely]] {
      // Last first, since each value goes to the front of its channel.
      (std::get<sizeof...(I) - 1 - I>(children_).undo(why), ...);
      return std::move(why);
    }
    return result<value_type>(std::in_place, gather_one<Mode>(std::get<I>(children_).outcome)...);
  }

  template <std::size_t... I>
  void undo_each(value_type& all, std::index_sequence<I...> /*each*/) {
    constexpr std::size_t last = sizeof...(I) - 1;
    failure errors;
    (undo_one<Mode>(std::get<last - I>(children_), std::get<last - I>(all), errors), ...);
    if (errors) errors.raise();
  }

  child_group group_{Mode == gather::any};
  std::tuple<typename child_for<Mode, A>::type...> children_;
};

template <gather Mode, awaitable A>
class [[nodiscard("it must be awaited")]] gather_vector {
  using element = awaited_t<A>;
  using child_type = typename child_for<Mode, A>::type;
  static constexpr bool gives_nothing = Mode == gather::all && std::is_void_v<element>;

 public:
  using value_type =
      std::conditional_t<gives_nothing, void, std::vector<gathered_t<Mode, element>>>;

  explicit gather_vector(std::vector<A>&& arguments) : arguments_(std::move(arguments)) {
    if (Mode == gather::any && arguments_.empty())
      throw_misuse("weft::when_any: there is nothing to wait for");
  }

  bool start(strand& self) {
    routine& parent = routine::of(self);
    child_routine* last = nullptr;
    if (group_.open(parent)) [[likely]] {
      children_.reserve(arguments_.size());
      for (A& each : arguments_)
        last = group_.add(parent, last, children_.emplace_back(std::move(each)));
    }
    return group_.launch(parent, last, children_.size());
  }

  result<value_type> finish() {
    if (failure& why = group_.close()) [[unlikely]] {
      bool any_value = false;
      for (const auto& child : children_) any_value = any_value || child.outcome;
      if (spoils<Mode>(why, group_, any_value)) {
        for (std::size_t index = children_.size(); index-- > 0;) children_[index].undo(why);
        return std::move(why);
      }
    }
    result<value_type> all(std::in_place);
    if constexpr (!gives_nothing) {
      value_type& values = all.value();
      values.reserve(children_.size());
      for (auto& child : children_) values.push_back(gather_one<Mode>(child.outcome));
    }
    return all;
  }

  void undo(result<value_type>& outcome)
    requires undoable<A>
  {
    failure errors;
    for (std::size_t index = children_.size(); index-- > 0;) {
      if constexpr (gives_nothing) {
        children_[index].undo(errors);
      } else {
        // Not in place, since the items of a std::vector<bool> have no address.
        gathered_t<Mode, element> gathered = std::move(outcome.value()[index]);
        undo_one<Mode>(children_[index], gathered, errors);
      }
    }
    if (errors) errors.raise();
  }

 private:
  child_group group_{Mode == gather::any};
  std::vector<A> arguments_;
  std::vector<child_type, cached_allocator<child_type>> children_;
};

}  // namespace detail

// Gives a tuple of the results.
template <awaitable... A>
auto when_all(A&&... each) {
  return detail::gather_each<detail::gather::all, A...>(std::forward<A>(each)...);
}

// Gives a vector of the results, in order; nothing if they are void.
template <awaitable A>
auto when_all(std::vector<A> each) {
  return detail::gather_vector<detail::gather::all, A>(std::move(each));
}

// Cancels the others as soon as one ends, and waits for them. Gives a tuple of optionals, because
// another may have finished meanwhile.
template <awaitable... A>
  requires(sizeof...(A) > 0)
auto when_any(A&&... each) {
  return detail::gather_each<detail::gather::any, A...>(std::forward<A>(each)...);
}

// The same, with a vector of optionals. An empty vector throws std::logic_error.
template <awaitable A>
auto when_any(std::vector<A> each) {
  return detail::gather_vector<detail::gather::any, A>(std::move(each));
}

template <class... A>
  requires((!awaitable<A> && std::invocable<A>) || ...)
task<> when_all(A&&...)
    WEFT_MISUSE("this takes awaitables: name the callable, and pass what calling it gives");
template <class... A>
  requires((!awaitable<A> && std::invocable<A>) || ...)
task<> when_any(A&&...)
    WEFT_MISUSE("this takes awaitables: name the callable, and pass what calling it gives");

}  // namespace weft
