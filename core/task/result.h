// result<T>: a value, or the failure that came in its place. T may be void, move-only or a
// reference.
//
// Errors: value() throws the failure. Nothing else throws, unless making or moving a T does.
// Threads: as any plain value.
// Lifetimes: a result<T&> refers to the object, and does not keep it alive.
#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <variant>

#include <weft/core/task/failure.h>

namespace weft {

// What a task can return. A class must also be movable, but may still be incomplete here, as it is
// in the declarations of its own members.
template <class T>
concept returnable = std::is_void_v<T> || std::is_lvalue_reference_v<T> ||
                     (std::is_object_v<T> && !std::is_array_v<T>);

// T as a container holds it: void as std::monostate, a reference as a std::reference_wrapper.
template <returnable T>
using storable = std::conditional_t<
    std::is_void_v<T>, std::monostate,
    std::conditional_t<std::is_reference_v<T>, std::reference_wrapper<std::remove_reference_t<T>>,
                       std::remove_cv_t<T>>>;

template <returnable T = void>
class [[nodiscard]] result {
 public:
  using value_type = T;

  // A success, made from `arguments`.
  template <class... Arguments>
    requires std::constructible_from<storable<T>, Arguments...>
  explicit result(std::in_place_t /*tag*/, Arguments&&... arguments)
      : value_(std::in_place, std::forward<Arguments>(arguments)...) {}

  result(weft::failure why) noexcept : failure_(std::move(why)) {}  // NOLINT(*-explicit-*)

  explicit operator bool() const noexcept { return value_.has_value(); }

  // The value; throws the failure if there is none.
  [[gnu::always_inline]] std::add_lvalue_reference_t<T> value() & {
    return static_cast<std::add_lvalue_reference_t<T>>(checked(*this));
  }
  std::add_lvalue_reference_t<const T> value() const& {  // NOLINT(*-nodiscard)
    return static_cast<std::add_lvalue_reference_t<const T>>(checked(*this));
  }
  [[gnu::always_inline]] T value() && { return static_cast<T>(std::move(checked(*this))); }

  // As value(): these throw too.
  T& operator*() & { return value(); }
  const T& operator*() const& { return value(); }
  T operator*() && { return std::move(*this).value(); }
  auto* operator->() { return std::addressof(value()); }
  auto* operator->() const { return std::addressof(value()); }

  // Zero on success; see failure::code().
  [[nodiscard]] std::error_code error() const noexcept { return failure_.code(); }
  // Null on success.
  [[nodiscard]] std::exception_ptr exception() const noexcept { return failure_.exception(); }

  [[nodiscard]] const weft::failure& failure() const& noexcept { return failure_; }
  [[nodiscard]] weft::failure failure() && noexcept { return std::move(failure_); }

  // The value as a container holds it, or nothing.
  [[nodiscard]] std::optional<storable<T>> optional() && { return std::move(value_); }

  // Fill in a result that was made from an empty failure, for types that cannot be assigned.
  template <class... Arguments>
    requires std::constructible_from<storable<T>, Arguments...>
  void set_value(Arguments&&... arguments) {
    value_.emplace(std::forward<Arguments>(arguments)...);
  }
  void set_failure(weft::failure why) noexcept {
    value_.reset();
    failure_ = std::move(why);
  }
  void set(result&& other) {
    if (other.value_) [[likely]]
      value_.emplace(std::move(*other.value_));
    else
      set_failure(std::move(other.failure_));
  }

 private:
  [[gnu::always_inline]] static auto& checked(std::convertible_to<const result&> auto& self) {
    if (!self.value_) [[unlikely]]
      self.failure_.raise();
    return *self.value_;
  }

  std::optional<storable<T>> value_;
  weft::failure failure_;
};

// It is a success unless it has a failure, so that it takes one word. One that was made from an
// empty failure, or moved from, is therefore a success too.
template <>
class [[nodiscard]] result<void> {
 public:
  using value_type = void;

  result() = default;
  explicit result(std::in_place_t /*tag*/) noexcept {}
  result(weft::failure why) noexcept : failure_(std::move(why)) {}  // NOLINT(*-explicit-*)

  explicit operator bool() const noexcept { return !failure_; }
  [[gnu::always_inline]] void value() const {
    if (failure_) [[unlikely]]
      failure_.raise();
  }

  [[nodiscard]] std::error_code error() const noexcept { return failure_.code(); }
  [[nodiscard]] std::exception_ptr exception() const noexcept { return failure_.exception(); }
  [[nodiscard]] const weft::failure& failure() const& noexcept { return failure_; }
  [[nodiscard]] weft::failure failure() && noexcept { return std::move(failure_); }
  [[nodiscard]] std::optional<std::monostate> optional() const noexcept {
    return failure_ ? std::nullopt : std::optional(std::monostate());
  }

  // As above, these are for one that has no failure yet.
  void set_value() noexcept {}
  void set_failure(weft::failure why) noexcept { failure_ = std::move(why); }
  void set(result&& other) noexcept {
    if (other.failure_) [[unlikely]]
      set_failure(std::move(other.failure_));
  }

 private:
  weft::failure failure_;
};

}  // namespace weft
