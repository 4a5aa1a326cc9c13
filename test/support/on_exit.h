// Runs an action at the end of a scope, also while the stack is unwound.
#pragma once

#include <concepts>
#include <utility>

namespace weft::test {

template <std::invocable F>
class on_exit {
 public:
  explicit on_exit(F action) : action_(std::move(action)) {}
  on_exit(const on_exit&) = delete;
  on_exit& operator=(const on_exit&) = delete;
  ~on_exit() { action_(); }

 private:
  F action_;
};

}  // namespace weft::test
