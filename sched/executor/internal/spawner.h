// The call operator of go, scope::go and runtime::go, and of their twins for fibers.
//
// A function cannot have both a parameter pack and a default argument after it, and the default
// argument is how a G learns where it was started. So these are objects that share one set of
// overloads. A G started with more than four arguments has no such place.
#pragma once

#include <source_location>
#include <utility>

#include <weft/core/internal/misuse.h>
#include <weft/sched/executor/join_handle.h>

namespace weft::detail {

// Says what can be started as a task, and makes its G.
struct task_kind {
  template <class F, class... Args>
  static constexpr bool accepts = startable<F, Args...>;

  template <class F, class... Args>
    requires startable<F, Args...>
  static auto* make(F&& function, Args&&... args) {
    return new spawned_task<owned_operation<F, Args...>>(std::in_place, std::forward<F>(function),
                                                         std::forward<Args>(args)...);
  }
};

template <class Kind, class F, class... Args>
concept can_start = Kind::template accepts<F, Args...>;

template <std::semiregular Kind>
class spawner {
  using place = std::source_location;

 public:
  constexpr spawner() = default;
  explicit spawner(const placement& where) noexcept : where_(&where) {}
  spawner(const spawner&) = delete;
  spawner& operator=(const spawner&) = delete;

  // NOLINTBEGIN(modernize-use-nodiscard): dropping the handle detaches.
  template <class F>
    requires can_start<Kind, F>
  auto operator()(F&& f, place from = place::current()) const {
    return start(from, std::forward<F>(f));
  }

  template <class F, class A>
    requires can_start<Kind, F, A>
  auto operator()(F&& f, A&& a, place from = place::current()) const {
    return start(from, std::forward<F>(f), std::forward<A>(a));
  }

  template <class F, class A, class B>
    requires can_start<Kind, F, A, B>
  auto operator()(F&& f, A&& a, B&& b, place from = place::current()) const {
    return start(from, std::forward<F>(f), std::forward<A>(a), std::forward<B>(b));
  }

  template <class F, class A, class B, class C>
    requires can_start<Kind, F, A, B, C>
  auto operator()(F&& f, A&& a, B&& b, C&& c, place from = place::current()) const {
    return start(from, std::forward<F>(f), std::forward<A>(a), std::forward<B>(b),
                 std::forward<C>(c));
  }

  template <class F, class A, class B, class C, class D>
    requires can_start<Kind, F, A, B, C, D>
  auto operator()(F&& f, A&& a, B&& b, C&& c, D&& d, place from = place::current()) const {
    return start(from, std::forward<F>(f), std::forward<A>(a), std::forward<B>(b),
                 std::forward<C>(c), std::forward<D>(d));
  }

  template <class F, class... Args>
    requires(sizeof...(Args) > 4 && can_start<Kind, F, Args...>)
  auto operator()(F&& f, Args&&... args) const {
    return start(place(), std::forward<F>(f), std::forward<Args>(args)...);
  }
  // NOLINTEND(modernize-use-nodiscard)

  template <class... Args>
    requires(!(std::constructible_from<std::decay_t<Args>, Args> && ...))
  auto operator()(Args&&...) const WEFT_MISUSE(
      "a G owns what it is given, and one of these cannot be copied: std::move it, or lend an "
      "argument with std::ref");
  auto operator()(...) const WEFT_MISUSE(
      "this takes an awaitable, or a callable and arguments that fit it. The callable gets copies: "
      "for a non-const reference parameter, pass std::ref(x)");

 private:
  template <returnable T>
  join_handle<T> launch(spawned_with<T>* made, place from) const {
    made->launch(where_ != nullptr ? *where_ : placement(), from);
    return join_handle<T>(made);
  }

  template <class F, class... Args>
    requires can_start<Kind, F, Args...>
  auto start(place from, F&& f, Args&&... args) const {
    return launch(Kind::make(std::forward<F>(f), std::forward<Args>(args)...), from);
  }

  const placement* where_ = nullptr;
};

}  // namespace weft::detail
