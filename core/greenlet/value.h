// value: what a switch between greenlets carries. It holds one object of any movable type, or
// nothing.
//
//   weft::value got = other.switch_to(1, "two");    // sends a std::tuple<int, std::string>
//   if (got.is<int>()) total += got.as<int>();
//
// Types must match exactly: as<long>() of an int throws bad_value_cast, which names both. A string
// literal is stored as a std::string. An object of up to 32 bytes whose move cannot throw is stored
// without allocation. A value is move-only, and empty once moved from.
//
// Errors: making one throws what the object's constructor does, or std::bad_alloc. Moving never
// throws.
// Threads: as for the object that it holds.
// Lifetimes: a reference from as() lasts until the value is moved, assigned to or destroyed.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <new>
#include <stdexcept>
#include <string>
#include <tuple>
#include <type_traits>
#include <typeinfo>
#include <utility>

namespace weft {

class value;

class bad_value_cast : public std::logic_error {
 public:
  bad_value_cast(const std::type_info& held, const std::type_info& wanted);
};

namespace detail {

// The type that a value holds when it is made from a T.
template <class T>
using carried = std::conditional_t<std::is_array_v<std::remove_reference_t<T>> &&
                                       std::is_convertible_v<T, const char*>,
                                   std::string, std::decay_t<T>>;

struct type_record {
  const std::type_info* id;
  // Moves the object to `to`, or with null only destroys it. Null for a type that is one plain
  // word.
  void (*relocate)(void* from, void* to) noexcept;
};

inline constexpr std::size_t value_capacity = 32;

// NOLINTBEGIN(bugprone-sizeof-expression): T may well be a pointer.
template <class T>
inline constexpr bool stored_inline = sizeof(T) <= value_capacity && alignof(T) <= alignof(void*) &&
                                      std::is_nothrow_move_constructible_v<T>;
template <class T>
inline constexpr bool stored_as_word =
    stored_inline<T> && sizeof(T) <= sizeof(std::uintptr_t) && std::is_trivially_copyable_v<T>;
// NOLINTEND(bugprone-sizeof-expression)

template <class T>
void relocate(void* from, void* to) noexcept {
  if constexpr (stored_inline<T>) {
    T* object = std::launder(static_cast<T*>(from));
    if (to != nullptr) ::new (to) T(std::move(*object));
    object->~T();
  } else if (to != nullptr) {
    new (to) T*(*static_cast<T**>(from));
  } else {
    delete *static_cast<T**>(from);
  }
}

template <class T>
inline constexpr type_record type_record_of{&typeid(T), stored_as_word<T> ? nullptr : relocate<T>};
template <>
inline constexpr type_record type_record_of<void>{&typeid(void), nullptr};

template <class T>
concept plain_object = std::is_object_v<T> && std::same_as<T, std::decay_t<T>>;

}  // namespace detail

class value {
 public:
  value() noexcept { set_word(0); }

  template <class T>
    requires(!std::same_as<std::remove_cvref_t<T>, value>)
  value(T&& object) {  // NOLINT(*-explicit-*, *-forwarding-reference-overload)
    // As a constraint this would depend on itself, for types that are made from a value.
    static_assert(std::is_constructible_v<detail::carried<T>, T>,
                  "weft::value: this type cannot be copied; pass it with std::move");
    emplace<detail::carried<T>>(std::forward<T>(object));
  }

  // Nothing for no argument, the argument for one, and a std::tuple for several.
  template <class... Arguments>
  static value of(Arguments&&... arguments) {
    if constexpr (sizeof...(Arguments) <= 1)
      return value(std::forward<Arguments>(arguments)...);
    else
      return std::tuple<detail::carried<Arguments>...>(std::forward<Arguments>(arguments)...);
  }

  value(value&& other) noexcept { take(other); }
  value& operator=(value&& other) noexcept {
    // `other` may be part of the object that is replaced.
    value incoming(std::move(other));
    const value replaced(std::move(*this));
    take(incoming);
    return *this;
  }
  ~value() {
    if (type_->relocate != nullptr) [[unlikely]]
      type_->relocate(storage_, nullptr);
  }

  [[nodiscard]] bool empty() const noexcept { return holds<void>(); }
  // typeid(void) if it is empty.
  [[nodiscard]] const std::type_info& type() const noexcept { return *type_->id; }

  template <detail::plain_object T>
  [[nodiscard]] bool is() const noexcept {
    return holds<T>();
  }

  template <detail::plain_object T>
  [[nodiscard]] T& as() & {
    if (!holds<T>()) [[unlikely]]
      refuse(type(), typeid(T));
    if constexpr (detail::stored_inline<T>)
      return *std::launder(reinterpret_cast<T*>(storage_));
    else
      return **std::launder(reinterpret_cast<T**>(storage_));
  }
  template <detail::plain_object T>
  [[nodiscard]] const T& as() const& {
    return const_cast<value*>(this)->as<T>();
  }
  template <detail::plain_object T>
  [[nodiscard]] T as() && {
    return std::move(as<T>());
  }

 private:
  [[noreturn]] static void refuse(const std::type_info& held, const std::type_info& wanted);

  // Each shared library may have a type_record of its own for the same type.
  template <class T>
  [[nodiscard]] bool holds() const noexcept {
    return type_ == &detail::type_record_of<T> || type() == typeid(T);
  }

  template <class T, class From>
  void emplace(From&& from) {
    if constexpr (detail::stored_as_word<T>) {
      // Written whole, since a wide load that follows a narrow store stalls the processor.
      const T object(std::forward<From>(from));
      std::uintptr_t word = 0;
      if constexpr (!std::is_empty_v<T>) std::memcpy(&word, std::addressof(object), sizeof(T));
      set_word(word);
    } else if constexpr (detail::stored_inline<T>) {
      ::new (storage_) T(std::forward<From>(from));
    } else {
      new (storage_) T*(new T(std::forward<From>(from)));
    }
    type_ = &detail::type_record_of<T>;
  }

  void set_word(std::uintptr_t word) noexcept { std::memcpy(storage_, &word, sizeof word); }

  void take(value& other) noexcept {
    type_ = std::exchange(other.type_, &detail::type_record_of<void>);
    if (type_->relocate == nullptr) [[likely]]
      std::memcpy(storage_, other.storage_, sizeof(std::uintptr_t));
    else
      type_->relocate(other.storage_, storage_);
  }

  const detail::type_record* type_ = &detail::type_record_of<void>;
  alignas(void*) std::byte storage_[detail::value_capacity];  // NOLINT(*-c-arrays)
};

}  // namespace weft
