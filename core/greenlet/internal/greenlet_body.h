// The callable of a greenlet: which ones are accepted, and how the first switch fills their
// parameters.
#pragma once

#include <concepts>
#include <functional>
#include <tuple>
#include <type_traits>
#include <typeinfo>
#include <utility>

#include <weft/core/greenlet/value.h>
#include <weft/core/memory/internal/block_cache.h>

namespace weft::detail {

template <class... Parameters>
struct parameter_list {};

template <class R, class... P>
parameter_list<P...> parameters_of(R (*)(P...));
template <class R, class C, class... P>
parameter_list<P...> parameters_of(R (C::*)(P...));
template <class R, class C, class... P>
parameter_list<P...> parameters_of(R (C::*)(P...) const);

// What a body refers to: itself, or what is behind a std::ref or a pointer to a class.
template <class F>
decltype(auto) referent(F& body) {
  if constexpr (!std::same_as<std::unwrap_reference_t<F>, F>)
    return body.get();
  else if constexpr (requires { body.operator->(); } ||
                     (std::is_pointer_v<F> && std::is_class_v<std::remove_pointer_t<F>>))
    return *body;
  else
    return (body);
}

template <class F>
using referent_t = std::remove_reference_t<decltype(referent(std::declval<F&>()))>;

template <class T>
concept defines_run = requires { parameters_of(&T::run); };

// void if T is no body.
template <class T>
auto find_parameters() {
  if constexpr (defines_run<T>)
    return decltype(parameters_of(&T::run)){};
  else if constexpr (requires { parameters_of(&T::operator()); })
    return decltype(parameters_of(&T::operator())){};
  else if constexpr (requires(T& function) { parameters_of(function); })
    return decltype(parameters_of(std::declval<T&>())){};
  else if constexpr (std::invocable<T&>)
    return parameter_list<>{};
  else if constexpr (std::invocable<T&, value>)
    return parameter_list<value>{};
}

template <class F>
using parameters_for = decltype(find_parameters<referent_t<F>>());

// A parameter that can change the sender's object takes a std::ref. Any other takes the object.
template <class P>
using argument_for =
    std::conditional_t<std::is_lvalue_reference_v<P> &&
                           !std::is_const_v<std::remove_reference_t<P>>,
                       std::reference_wrapper<std::remove_reference_t<P>>, std::remove_cvref_t<P>>;

class any_body : public cached_aligned {
 public:
  any_body() = default;
  any_body(const any_body&) = delete;
  any_body& operator=(const any_body&) = delete;
  virtual ~any_body() = default;

  virtual value run(value&& first) = 0;
  // The callable, if it is of that type.
  virtual void* target(const std::type_info& type) noexcept = 0;
};

[[noreturn]] void throw_null_body();

template <class F>
class body_of final : public any_body {
 public:
  explicit body_of(std::convertible_to<F> auto&& callable)
      : callable_(std::forward<decltype(callable)>(callable)) {
    // Pointers, smart pointers and std::functions. A lambda converts to a pointer, but is no null.
    if constexpr (std::is_constructible_v<F, std::nullptr_t> && requires { !callable_; })
      if (!callable_) throw_null_body();
  }

  value run(value&& first) override { return unpack(first, parameters_for<F>{}); }
  void* target(const std::type_info& type) noexcept override {
    return type == typeid(F) ? std::addressof(callable_) : nullptr;
  }

 private:
  template <class... P>
  value unpack(value& first, parameter_list<P...> /*parameters*/) {
    if constexpr (sizeof...(P) == 0) {
      if (!first.empty()) throw bad_value_cast(first.type(), typeid(void));
      return call();
    } else if constexpr (sizeof...(P) > 1) {
      return std::apply([this](auto&... each) { return this->call(std::move(each)...); },
                        first.as<std::tuple<argument_for<P>...>>());
    } else if constexpr ((std::same_as<argument_for<P>, value> && ...)) {
      return call(std::move(first));
    } else {
      return call(std::move(first.as<argument_for<P>>())...);
    }
  }

  template <class... Arguments>
  value call(Arguments&&... arguments) {
    const auto invoke = [&]() -> decltype(auto) {
      if constexpr (defines_run<referent_t<F>>)
        return referent(callable_).run(std::forward<Arguments>(arguments)...);
      else
        return referent(callable_)(std::forward<Arguments>(arguments)...);
    };
    if constexpr (std::is_void_v<decltype(invoke())>) {
      invoke();
      return {};
    } else {
      return invoke();
    }
  }

  F callable_;
};

}  // namespace weft::detail
