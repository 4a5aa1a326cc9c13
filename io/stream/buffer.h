// What reads and writes take: a view of any contiguous range of char, unsigned char or std::byte.
// It does not own the bytes, which must stay where they are until the await ends.
// A view is a plain value, and nothing here throws. No one else may use the bytes of a read while
// it is under way, or change those of a write.
#pragma once

#include <concepts>
#include <cstddef>
#include <iterator>
#include <span>
#include <string_view>
#include <type_traits>

namespace weft {

template <class T>
concept byte_like = sizeof(T) == 1 && !std::same_as<std::remove_cv_t<T>, bool> &&
                    (std::integral<T> || std::same_as<std::remove_cv_t<T>, std::byte>);

template <class Range>
concept byte_range = requires(Range& range) {
  requires byte_like<std::remove_pointer_t<decltype(std::data(range))>>;
  { std::size(range) } -> std::convertible_to<std::size_t>;
};

// NOLINTBEGIN(*-explicit-*, *-avoid-c-arrays, bugprone-forwarding-reference-overload)

class mutable_buffer : public std::span<char> {
 public:
  mutable_buffer() = default;
  template <byte_range Range>
    requires(!std::is_const_v<std::remove_pointer_t<decltype(std::data(std::declval<Range&>()))>>)
  mutable_buffer(Range&& range) noexcept
      : span(reinterpret_cast<char*>(std::data(range)), std::size(range)) {}
};

class const_buffer : public std::span<const char> {
 public:
  const_buffer() = default;
  template <byte_range Range>
  const_buffer(Range&& range) noexcept
      : span(reinterpret_cast<const char*>(std::data(range)), std::size(range)) {
    // An array of const char is taken for a literal, and loses the NUL that ends it.
    using array = std::remove_reference_t<Range>;
    if constexpr (std::is_array_v<array> && std::same_as<std::remove_extent_t<array>, const char>)
      if (back() == '\0') span::operator=(first(size() - 1));
  }
  // A C string.
  template <class Pointer>
    requires std::is_pointer_v<std::remove_reference_t<Pointer>> &&
             std::convertible_to<Pointer, const char*>
  const_buffer(Pointer&& text) noexcept : const_buffer(std::string_view(text)) {}
};

// NOLINTEND(*-explicit-*, *-avoid-c-arrays, bugprone-forwarding-reference-overload)

namespace detail {

// The std::logic_error of every read.
[[noreturn]] void refuse_empty_buffer();

}  // namespace detail
}  // namespace weft
