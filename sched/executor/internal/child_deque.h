// A P's stack of when_all children that have not begun. Its owner takes the newest, so a tree of
// them runs depth first and little of it is alive; thieves take the oldest, which is the largest.
//
// This is the deque of Chase and Lev. The owner lowers `bottom_`, fences, and reads `top_`; a thief
// reads `top_`, fences, and reads `bottom_`. Only for the last item can both think it theirs, and
// there a compare-and-swap on `top_` decides.
#pragma once

#include <atomic>
#include <bit>
#include <concepts>
#include <cstdint>
#include <memory>
#include <vector>

#include <weft/sched/sync/internal/fence.h>

namespace weft::detail {

template <class T, std::size_t InitialCapacity>
  requires(std::has_single_bit(InitialCapacity))
class child_deque {
 public:
  // From any thread.
  [[nodiscard]] std::size_t size() const noexcept {
    const std::int64_t top = top_.load(std::memory_order_acquire);
    const std::int64_t bottom = bottom_.load(std::memory_order_acquire);
    return bottom > top ? static_cast<std::size_t>(bottom - top) : 0;
  }

  // By the owner.
  void push(T* item) noexcept {
    const std::int64_t bottom = bottom_.load(std::memory_order_relaxed);
    // Pairs with a thief's release: it has read the slot that is about to be reused.
    const std::int64_t top = top_.load(std::memory_order_acquire);
    if (bottom - top > mask_) [[unlikely]]
      grow(top, bottom);
    slots_[bottom & mask_].store(item, std::memory_order_relaxed);
    // Pairs with the acquire in steal().
    bottom_.store(bottom + 1, std::memory_order_release);
  }

  // By the owner, which says whether there can be thieves.
  T* pop(bool shared) noexcept {
    const std::int64_t last = bottom_.load(std::memory_order_relaxed) - 1;
    if (last < top_.load(std::memory_order_relaxed)) return nullptr;
    T* const item = slots_[last & mask_].load(std::memory_order_relaxed);
    return take(last, shared) ? item : nullptr;
  }

  // The same, but only if the newest is `wanted`.
  [[gnu::always_inline]] bool take_back(const T& wanted, bool shared) noexcept {
    const std::int64_t last = bottom_.load(std::memory_order_relaxed) - 1;
    return last >= top_.load(std::memory_order_relaxed) &&
           slots_[last & mask_].load(std::memory_order_relaxed) == &wanted && take(last, shared);
  }

  // By the owner. Appends them, the oldest first.
  void take_all(std::vector<T*>& all) {
    const std::int64_t bottom = bottom_.load(std::memory_order_relaxed);
    std::int64_t top = top_.load(std::memory_order_relaxed);
    while (top < bottom && !top_.compare_exchange_strong(top, bottom)) {
    }
    for (; top < bottom; ++top) all.push_back(slots_[top & mask_].load(std::memory_order_relaxed));
  }

  // From any thread. Null also if another taker was quicker.
  T* steal() noexcept {
    if (size() == 0) return nullptr;
    std::int64_t top = top_.load(std::memory_order_acquire);
    full_fence();
    if (top >= bottom_.load(std::memory_order_acquire)) return nullptr;
    // Pairs with the release in grow().
    T* const item =
        published_.load(std::memory_order_acquire)->at(top).load(std::memory_order_relaxed);
    return top_.compare_exchange_strong(top, top + 1) ? item : nullptr;
  }

  // From any thread, for dump(). Each item was queued at some time during the call.
  void for_each(std::invocable<T&> auto visit) const {
    const std::int64_t top = top_.load(std::memory_order_acquire);
    const std::int64_t bottom = bottom_.load(std::memory_order_acquire);
    ring& seen = *published_.load(std::memory_order_acquire);
    for (std::int64_t i = top; i < bottom; ++i)
      if (T* const item = seen.at(i).load(std::memory_order_relaxed)) visit(*item);
  }

 private:
  struct ring {
    explicit ring(std::size_t size) : mask(static_cast<std::int64_t>(size) - 1), slots(size) {}
    std::atomic<T*>& at(std::int64_t i) { return slots[static_cast<std::size_t>(i & mask)]; }

    std::int64_t mask;
    std::vector<std::atomic<T*>> slots;
    std::unique_ptr<ring> outgrown;  // a thief may still be reading it
  };

  [[gnu::always_inline]] bool take(std::int64_t last, bool shared) noexcept {
    bottom_.store(last, std::memory_order_release);
    if (!shared) return true;
    full_fence();
    std::int64_t top = top_.load(std::memory_order_relaxed);
    if (top < last) return true;
    const bool won = top == last && top_.compare_exchange_strong(top, top + 1);
    bottom_.store(last + 1, std::memory_order_release);
    return won;
  }

  [[gnu::noinline]] void grow(std::int64_t top, std::int64_t bottom) noexcept {
    auto larger = std::make_unique<ring>(newest_->slots.size() * 2);
    for (std::int64_t i = top; i < bottom; ++i)
      larger->at(i).store(newest_->at(i).load(std::memory_order_relaxed),
                          std::memory_order_relaxed);
    larger->outgrown = std::move(newest_);
    newest_ = std::move(larger);
    mask_ = newest_->mask;
    slots_ = newest_->slots.data();
    published_.store(newest_.get(), std::memory_order_release);
  }

  std::atomic<std::int64_t> top_{0};
  std::atomic<std::int64_t> bottom_{0};
  std::unique_ptr<ring> newest_ = std::make_unique<ring>(InitialCapacity);
  // Those of `newest_`, where the owner finds them sooner.
  std::int64_t mask_ = newest_->mask;
  std::atomic<T*>* slots_ = newest_->slots.data();
  std::atomic<ring*> published_{newest_.get()};
};

}  // namespace weft::detail
