// with_scope(body, state...): runs `body(scope&, state&...)`, and ends only when every G that was
// started in the scope has.
//
//   co_await weft::with_scope([&](weft::scope& workers) -> weft::task<> {
//     for (const auto& url : urls) workers.go(fetch, url);
//     co_return;
//   });
//
// Errors: the first one, the body's or a child's, cancels the rest and is thrown at the await;
// later_errors() has the others.
// Cancellation: it reaches the body and every child. The scope absorbs its own cancel(). If that
// stops a body that had a value to return, the await throws a std::system_error that says so.
// Lifetimes: `state` is moved into the scope and outlives the children, as do the caller's locals.
// The body's own locals do not: never lend them to a child.
// Threads: the members of `scope` may be used from any G or thread until with_scope ends.
#pragma once

#include <concepts>
#include <cstddef>
#include <utility>

#include <weft/core/internal/misuse.h>
#include <weft/core/task/task.h>
#include <weft/sched/cancel/internal/outcome_of.h>
#include <weft/sched/executor/internal/spawner.h>
#include <weft/sched/fiber/internal/fiber.h>
#include <weft/sched/wait_queue.h>

namespace weft {

namespace detail {
struct scope_access;
}

class scope final : detail::supervisor {
  detail::placement children_;

 public:
  class [[nodiscard("it must be awaited")]] join_operation final : public waiter {
   public:
    bool start(strand& self);
    result<> finish();
    [[nodiscard]] const char* waits_for() const noexcept override { return "a scope's children"; }

   private:
    friend scope;
    join_operation(scope& joined, bool closing) noexcept : joined_(&joined), closing_(closing) {}
    bool enlist() override;
    bool withdraw() noexcept override;
    [[nodiscard]] bool in_body() const noexcept;

    scope* joined_;
    bool closing_;
  };

  scope(const scope&) = delete;
  scope& operator=(const scope&) = delete;

  // As weft::go, for a child of this scope. Its error goes to the scope, also if its handle is
  // awaited. Once the body and every child have ended it throws std::logic_error, which only a
  // caller from outside the scope can meet.
  const detail::spawner<detail::task_kind> go{children_};
  const detail::spawner<detail::fiber_kind> go_fiber{children_};

  // Cancels the body and the children, those started later too.
  void cancel() noexcept { nested_.cancel(); }

  // Waits until no child is left. Awaited by the body itself, it does so even if the scope is
  // cancelled; it then throws `cancelled`, unless the cause was this scope's cancel().
  join_operation join() noexcept { return {*this, false}; }

 private:
  friend detail::scope_access;
  scope() = default;
  ~scope() = default;

  void child_started() override;
  void child_failed(const failure& error) noexcept override;
  void child_ended() noexcept override;

  void open();
  // Once the body has ended, for the reason given, if any.
  join_operation close(const failure& body) noexcept;
  // Once the children have: what with_scope throws, if anything.
  failure conclude(const failure& body, bool needs_value);

  detail::nested_scope nested_;
  spinlock lock_;
  bool body_was_stopped_ = false;  // by a cancellation that came from no scope of its own
  bool child_was_cancelled_ = false;
  bool closing_ = false;  // the last join has begun
  std::size_t alive_ = 0;
  failure errors_;
  wait_queue joiners_;
};

namespace detail {

struct scope_access {
  template <class Body, class... State>
    requires std::invocable<Body&, scope&, State&...>
  static task<call_result_t<Body&, scope&, State&...>> run(Body body, State... state) {
    using value_type = call_result_t<Body&, scope&, State&...>;
    holder held;
    auto call = own_operation([&]() -> decltype(auto) { return body(held.own, state...); });
    outcome_of<decltype(call)> running{call, {}};
    held.own.open();
    result<value_type> outcome = co_await running;
    co_await held.own.close(outcome.failure());
    if (const failure why = held.own.conclude(outcome.failure(), !std::is_void_v<value_type>))
      why.raise();
    if constexpr (!std::is_void_v<value_type>) co_return std::move(outcome).value();
  }

 private:
  struct holder {
    holder() {}   // NOLINT(modernize-use-equals-default): it has access only if written out.
    ~holder() {}  // NOLINT(modernize-use-equals-default)
    scope own;
  };
};

}  // namespace detail

template <class Body, class... State>
  requires std::invocable<Body&, scope&, State&...>
auto with_scope(Body body, State... state) {
  return detail::scope_access::run(std::move(body), std::move(state)...);
}

template <class Body, class... State>
  requires(!std::invocable<Body&, scope&, State&...>)
task<> with_scope(Body, State...)
    WEFT_MISUSE("the body takes a weft::scope&, and then a reference to each state");

}  // namespace weft
