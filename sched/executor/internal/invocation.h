// A callable and its arguments, as an operation that owns them. If the call returns an awaitable,
// that is awaited in turn, while they are still alive.
#pragma once

#include <concepts>
#include <functional>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>

#include <weft/core/task/task.h>
#include <weft/sched/executor/internal/routine.h>

namespace weft::detail {

template <class T>
struct settled_type {
  using type = T;
};
template <awaitable T>
struct settled_type<T> {
  using type = awaited_t<T>;
};

// What comes of calling F: its result, or the result of awaiting that.
template <class F, class... Args>
  requires std::invocable<F, Args...>
using call_result_t = typename settled_type<std::invoke_result_t<F, Args...>>::type;

template <class Class, class Object>
  requires std::is_class_v<Class>
decltype(auto) object_of(Object& held) {
  if constexpr (std::is_base_of_v<Class, Object>)
    return held;
  else if constexpr (requires { *held; })
    return *held;
  else
    return held.get();
}

// Calling inside a co_await expression keeps alive the temporaries that the call makes, such as a
// std::string from a literal. std::invoke would destroy them before the task began.
template <returnable T, class F, class... Args>
  requires std::invocable<F&, Args...>
task<T> call_and_await(F& function, Args&&... args) {
  co_return co_await function(std::forward<Args>(args)...);
}

template <returnable T, class Class, class Method, class Object, class... Args>
  requires std::is_function_v<Method>
task<T> call_and_await(Method Class::*& method, Object&& object, Args&&... args) {
  co_return co_await (object_of<Class>(object).*method)(std::forward<Args>(args)...);
}

template <class F, class... Args>
  requires std::invocable<F&, Args...>
class invocation {
  using returned = std::invoke_result_t<F&, Args...>;
  static constexpr bool awaits = awaitable<returned>;
  static constexpr bool direct = sizeof...(Args) == 0 && operation<returned> &&
                                 std::is_default_constructible_v<returned> &&
                                 std::is_move_assignable_v<returned>;

 public:
  using value_type = call_result_t<F&, Args...>;

  template <class Function, class... Arguments>
    requires std::constructible_from<F, Function>
  invocation(std::in_place_t /*tag*/, Function&& function, Arguments&&... args)
      : function_(std::forward<Function>(function)), args_(std::forward<Arguments>(args)...) {}

  bool start([[maybe_unused]] strand& self) {
    if constexpr (awaits) {
      if constexpr (direct) {
        running_ = function_();
      } else {
        running_ = std::apply(
            [this](Args&... args) {
              return call_and_await<value_type>(function_, std::move(args)...);
            },
            args_);
      }
      return running_.start(self);
    }
    return true;
  }

  result<value_type> finish() {
    if constexpr (awaits) {
      return running_.finish();
    } else {
      try {
        if constexpr (std::is_void_v<value_type>) {
          std::apply(function_, std::move(args_));
          return {};
        } else {
          return result<value_type>(std::in_place, std::apply(function_, std::move(args_)));
        }
      } catch (...) {
        return failure::current();
      }
    }
  }

 private:
  [[no_unique_address]] F function_;
  [[no_unique_address]] std::tuple<Args...> args_;
  [[no_unique_address]] std::conditional_t<
      awaits, std::conditional_t<direct, returned, task<value_type>>, std::monostate> running_;
};

// An awaitable, or a callable with its arguments, all of which can be moved into a G.
template <class F, class... Args>
concept startable = std::constructible_from<std::decay_t<F>, F> &&
                    (std::constructible_from<std::decay_t<Args>, Args> && ...) &&
                    ((sizeof...(Args) == 0 && awaitable<std::decay_t<F>>) ||
                     std::invocable<std::decay_t<F>&, std::decay_t<Args>...>);

template <class F, class... Args>
  requires startable<F, Args...>
auto own_operation(F&& function, Args&&... args) {
  if constexpr (sizeof...(Args) == 0 && awaitable<std::decay_t<F>>)
    return held_operation<std::decay_t<F>>(std::decay_t<F>(std::forward<F>(function)));
  else
    return invocation<std::decay_t<F>, std::decay_t<Args>...>(
        std::in_place, std::forward<F>(function), std::forward<Args>(args)...);
}

// The operation that owns such a thing.
template <class F, class... Args>
  requires startable<F, Args...>
using owned_operation = decltype(own_operation(std::declval<F>(), std::declval<Args>()...));

// The step() of a G whose whole life is one operation. True once it is over, and `outcome` is set.
template <operation Op, returnable T>
[[gnu::always_inline]] inline bool step_through(Op& op, routine& self,
                                                result<T>& outcome) noexcept {
  try {
    if (!self.begun) {
      self.begun = true;
      if (!op.start(self)) return false;
    }
    outcome.set(op.finish());
  } catch (...) {
    outcome.set_failure(failure::current());
  }
  return true;
}

// The step() of a G that was handed a bare_task comes only if that has failed, or was spent.
template <returnable T>
void conclude_bare_task(result<T>& outcome) noexcept {
  if (!outcome.failure()) outcome.set_failure(spent_task_failure());
}

// For the destructor of such a G, which may never have run.
inline void drop_bare_task(routine& self) noexcept {
  if (self.frame) [[unlikely]]
    destroy_frame(self.frame);
}

}  // namespace weft::detail
