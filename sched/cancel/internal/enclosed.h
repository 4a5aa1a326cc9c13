// For adaptors that put a scope around an operation: they leave it whatever the operation throws.
#pragma once

#include <weft/core/task/awaitable.h>

namespace weft::detail {

template <class Scope>
concept leavable = requires(Scope& scope) {
  { scope.leave() } noexcept;
};

// The scope has been entered.
template <operation Op, leavable Scope>
bool start_or_leave(Op& op, strand& self, Scope& scope) {
  try {
    return op.start(self);
  } catch (...) {
    scope.leave();
    throw;
  }
}

template <operation Op, leavable Scope>
result<awaited_t<Op>> finish_then_leave(Op& op, Scope& scope) {
  struct leaver {
    ~leaver() { left.leave(); }
    Scope& left;
  };
  const leaver on_return{scope};
  return op.finish();
}

}  // namespace weft::detail
