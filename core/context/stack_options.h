// How the stack of a greenlet or a fiber is made.
//
//   weft::greenlet deep({.stack_size = 8 << 20, .name = "parser"}, parse);
//   weft::go_fiber(weft::stack_options{.stack_size = 8 << 20}, parse, text);
//
// A stack is address space: only the pages that are touched take memory. Below it lie 64 KiB of
// guard. Running into them ends the process, with a message that gives the name and the size.
#pragma once

#include <cstddef>

namespace weft {

// Text that lasts as long as the program, such as a string literal.
class static_text {
 public:
  constexpr static_text() = default;
  consteval static_text(const char* text) : text_(text) {}  // NOLINT(*-explicit-*)

  // Null if there is none.
  [[nodiscard]] constexpr const char* c_str() const noexcept { return text_; }

 private:
  const char* text_ = nullptr;
};

struct stack_options {
  static constexpr std::size_t smallest = std::size_t{16} << 10;
  static constexpr std::size_t largest = std::size_t{1} << 30;

  // In bytes, rounded up to a power of two. Outside the limits above it is a std::invalid_argument.
  std::size_t stack_size = std::size_t{256} << 10;
  // By default, the type of the callable.
  static_text name;
};

}  // namespace weft
