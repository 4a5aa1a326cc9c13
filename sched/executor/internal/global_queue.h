// The first-in, first-out queue of the Gs that no P holds. The scheduler's lock guards it.
//
// It holds pointers, and not a list through the Gs: they are seldom in the cache of whoever takes
// them, and following links would keep the lock for one miss after another.
#pragma once

#include <concepts>
#include <cstddef>
#include <deque>
#include <new>
#include <span>
#include <utility>

#include <weft/sched/executor/internal/routine.h>

namespace weft::detail {

class global_queue {
 public:
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }

  void push(routine& added) noexcept {
    try {
      queued_.push_back(&added);
    } catch (const std::bad_alloc&) {
      added.next = std::exchange(homeless_, &added);
    }
    ++size_;
  }

  // There are at least as many as `into` takes.
  void pop(std::span<routine*> into) noexcept {
    size_ -= into.size();
    for (routine*& slot : into) {
      if (homeless_ != nullptr) [[unlikely]] {
        slot = std::exchange(homeless_, homeless_->next);
      } else {
        slot = queued_.front();
        queued_.pop_front();
      }
    }
  }

  void for_each(std::invocable<routine&> auto visit) const {
    for (routine* each = homeless_; each != nullptr; each = each->next) visit(*each);
    for (routine* const each : queued_) visit(*each);
  }

 private:
  std::deque<routine*> queued_;
  routine* homeless_ = nullptr;  // those that came while there was no memory
  std::size_t size_ = 0;
};

}  // namespace weft::detail
