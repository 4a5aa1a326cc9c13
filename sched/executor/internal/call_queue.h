// Counts the blocking calls that are running, and keeps in order those that must wait their turn.
// A `limit` is the most that may run. One always may, since nothing else would let it.
#pragma once

#include <atomic>

#include <weft/sched/executor/internal/shared_lock.h>
#include <weft/sched/waiter.h>

namespace weft::detail {

class call_queue {
 public:
  [[nodiscard]] bool empty() const noexcept { return size_.load(std::memory_order_relaxed) == 0; }
  [[nodiscard]] std::uint64_t locks_taken() const noexcept { return lock_.acquisitions.get(); }

  // False if the call was queued.
  bool begin(waiter& call, unsigned limit) noexcept {
    const shared_guard hold(lock_);
    if (queued_.empty() && has_room(limit)) return ++running_, true;
    push(call);
    return false;
  }
  // For one that has begun but found no thread. False if it has no other call to wait behind.
  bool put_back(waiter& call) noexcept {
    const shared_guard hold(lock_);
    if (running_ == 1) return false;
    --running_;
    push(call);
    return true;
  }
  // True if it was still queued.
  bool withdraw(waiter& call) noexcept {
    const shared_guard hold(lock_);
    return call.listed() && remove(call) != nullptr;
  }

  // Counts `ended` calls less, and begins the next if there is room for it. Null if not.
  waiter* next(unsigned ended, unsigned limit) noexcept {
    const shared_guard hold(lock_);
    running_ -= ended;
    if (queued_.empty() || !has_room(limit)) return nullptr;
    ++running_;
    return remove(*queued_.front());
  }
  [[nodiscard]] bool has_next(unsigned limit) noexcept {
    const shared_guard hold(lock_);
    return !queued_.empty() && has_room(limit);
  }
  [[nodiscard]] unsigned running() noexcept {
    const shared_guard hold(lock_);
    return running_;
  }
  void end() noexcept {
    const shared_guard hold(lock_);
    --running_;
  }

 private:
  [[nodiscard]] bool has_room(unsigned limit) const WEFT_LOCKING(requires_capability(lock_)) {
    return running_ == 0 || running_ < limit;
  }
  void push(waiter& call) WEFT_LOCKING(requires_capability(lock_)) {
    queued_.push_back(call);
    ++size_;
  }
  waiter* remove(waiter& call) WEFT_LOCKING(requires_capability(lock_)) {
    queued_.remove(call);
    --size_;
    return &call;
  }

  std::atomic<std::size_t> size_{0};
  shared_lock lock_;
  intrusive_list<waiter> queued_ WEFT_GUARDED_BY(lock_);
  unsigned running_ WEFT_GUARDED_BY(lock_) = 0;
};

}  // namespace weft::detail
