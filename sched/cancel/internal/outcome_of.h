#pragma once

#include <utility>

#include <weft/core/task/awaitable.h>

namespace weft::detail {

// Gives an awaitable's result, whatever it is, and throws nothing.
template <operation Op>
struct outcome_of {
  bool start(strand& self) noexcept {
    try {
      return op.start(self);
    } catch (...) {
      refused = failure::current();
      return true;
    }
  }
  result<result<awaited_t<Op>>> finish() noexcept {
    try {
      if (!refused) return result<result<awaited_t<Op>>>(std::in_place, op.finish());
    } catch (...) {
      refused = failure::current();
    }
    return result<result<awaited_t<Op>>>(std::in_place, std::move(refused));
  }

  Op& op;
  failure refused;
};

}  // namespace weft::detail
