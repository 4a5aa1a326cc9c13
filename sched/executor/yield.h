// yield(): lets the other Gs that are ready on this P run first.
//
// Cancellation: throws `cancelled`, so a loop that computes can be stopped where it yields.
#pragma once

#include <weft/core/task/operation.h>
#include <weft/sched/executor/internal/routine.h>

namespace weft {

class [[nodiscard("it must be awaited")]] yield_operation {
 public:
  using plain_value = void;

  bool start(strand& self) {
    self_ = &detail::routine::of(self);
    self_->check_process();
    self.paused = strand::pause::yield;
    return false;
  }

  result<> finish() noexcept {
    if (self_->scope->cancelled()) [[unlikely]]
      return failure::cancellation();
    return {};
  }

 private:
  detail::routine* self_ = nullptr;
};

inline yield_operation yield() noexcept { return {}; }

}  // namespace weft
