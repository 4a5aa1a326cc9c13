// A P's first-in, first-out ring. Its owner pushes and pops; other Ps steal half at a time.
//
// Only the owner writes `tail_` and the slots. Anyone takes by reading slots and then moving
// `head_` with a compare-and-swap; if that fails, what was read is thrown away.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <concepts>
#include <cstdint>
#include <span>

namespace weft::detail {

template <class T, std::uint32_t Capacity>
  requires(std::has_single_bit(Capacity) && Capacity >= 2)
class run_queue {
 public:
  // From any thread.
  [[nodiscard]] std::uint32_t size() const noexcept {
    const std::uint32_t head = head_.load(std::memory_order_acquire);
    const std::uint32_t count = tail_.load(std::memory_order_acquire) - head;
    return count < Capacity ? count : Capacity;
  }

  // By the owner. A mark is passed once all that is queued now has been taken.
  [[nodiscard]] std::uint32_t mark() const noexcept {
    return tail_.load(std::memory_order_relaxed);
  }
  [[nodiscard]] bool has_passed(std::uint32_t mark) const noexcept {
    return mark - head_.load(std::memory_order_relaxed) - 1 >= 2 * Capacity;
  }

  // By the owner. False if the ring is full.
  [[nodiscard]] bool push(T* item) noexcept {
    const std::uint32_t tail = tail_.load(std::memory_order_relaxed);
    // Pairs with a taker's release: it has read the slot that is about to be reused.
    if (tail - head_.load(std::memory_order_acquire) == Capacity) return false;
    slots_[tail % Capacity].store(item, std::memory_order_relaxed);
    // Pairs with the acquire in take().
    tail_.store(tail + 1, std::memory_order_release);
    return true;
  }

  // By the owner, which says whether there can be thieves.
  T* pop(bool shared) noexcept {
    std::uint32_t head = head_.load(std::memory_order_relaxed);
    while (head != tail_.load(std::memory_order_relaxed)) {
      T* const item = slots_[head % Capacity].load(std::memory_order_relaxed);
      if (!shared) {
        head_.store(head + 1, std::memory_order_relaxed);
        return item;
      }
      if (head_.compare_exchange_weak(head, head + 1, std::memory_order_acq_rel)) return item;
    }
    return nullptr;
  }

  // From any thread. Takes all, or the older half, rounded up. `into` has room for all.
  std::span<T*> take(std::span<T*> into, bool half) noexcept {
    for (;;) {
      std::uint32_t head = head_.load(std::memory_order_acquire);
      const std::uint32_t size = tail_.load(std::memory_order_acquire) - head;
      if (size == 0) return {};
      if (size > Capacity) continue;  // the two loads were far apart
      const std::uint32_t count = half ? size - size / 2 : size;
      for (std::uint32_t i = 0; i < count; ++i)
        into[i] = slots_[(head + i) % Capacity].load(std::memory_order_relaxed);
      if (head_.compare_exchange_weak(head, head + count, std::memory_order_acq_rel))
        return into.first(count);
    }
  }

  // From any thread, for dump(). Each item was queued at some time during the call.
  void for_each(std::invocable<T&> auto visit) const {
    const std::uint32_t head = head_.load(std::memory_order_acquire);
    const std::uint32_t count = std::min(tail_.load(std::memory_order_acquire) - head, Capacity);
    for (std::uint32_t i = 0; i < count; ++i)
      visit(*slots_[(head + i) % Capacity].load(std::memory_order_relaxed));
  }

 private:
  std::atomic<std::uint32_t> head_{0};
  std::atomic<std::uint32_t> tail_{0};
  std::array<std::atomic<T*>, Capacity> slots_{};
};

}  // namespace weft::detail
