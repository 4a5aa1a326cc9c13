// The first-in, first-out queue of the Gs that no P holds.
//
// It holds pointers, and not a list through the Gs: they are seldom in the cache of whoever takes
// them, and following links would keep the lock for one miss after another.
#pragma once

#include <algorithm>
#include <atomic>
#include <concepts>
#include <deque>
#include <memory_resource>
#include <span>

#include <weft/sched/executor/internal/shared_lock.h>

namespace weft::detail {

class routine;

class alignas(64) global_queue {
 public:
  [[nodiscard]] std::size_t size() const noexcept { return size_.load(std::memory_order_relaxed); }
  [[nodiscard]] std::uint64_t locks_taken() const noexcept { return lock_.acquisitions.get(); }

  void push(std::span<routine* const> added) noexcept {
    const shared_guard hold(lock_);
    for (routine* const each : added) queued_.push_back(each);
    size_.store(queued_.size(), std::memory_order_relaxed);
  }

  // Fills the start of `room` with the share of one among `takers`, and gives that part.
  std::span<routine*> take(std::span<routine*> room, unsigned takers) noexcept {
    const shared_guard hold(lock_);
    const std::size_t count = std::min({room.size(), queued_.size(), queued_.size() / takers + 1});
    const auto end = queued_.begin() + static_cast<std::ptrdiff_t>(count);
    std::copy(queued_.begin(), end, room.begin());
    queued_.erase(queued_.begin(), end);
    size_.store(queued_.size(), std::memory_order_relaxed);
    return room.first(count);
  }

  void for_each(std::invocable<routine&> auto visit) {
    const shared_guard hold(lock_);
    for (routine* const each : queued_) visit(*each);
  }

 private:
  std::atomic<std::size_t> size_{0};
  shared_lock lock_;
  std::pmr::unsynchronized_pool_resource memory_;  // so that the heap is seldom asked
  std::pmr::deque<routine*> queued_ WEFT_GUARDED_BY(lock_){&memory_};
};

}  // namespace weft::detail
