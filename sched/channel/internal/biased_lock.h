// A spinlock that one thread can come to take with no locked instruction. Those are half the cost
// of a channel or a mutex, and often there is no other thread to keep out.
//
// It is biased to a thread of a runtime after many uses, if each that it sampled was that thread's.
// Any other then pays for the fence, as the monitor does when it takes a P (machine.h):
//
//   the favourite                        any other thread
//     inside = true                        take the spinlock
//     if (favourite is me) go on           if there is a favourite:
//     else inside = false, and do            favourite = none
//          as any other thread               membarrier()
//                                            wait until !inside
//
// Rules:
// 1. Only one thread is ever the favourite of a lock. One that has lost the bias may still be about
//    to write `inside`, so it cannot be shared with a successor.
// 2. Each loss doubles the uses before the next bias, so the membarriers cost less than was saved.
// 3. As with a spinlock, its memory may be freed as soon as the next holder has it.
#pragma once

#include <atomic>
#include <concepts>
#include <cstdint>

#include <weft/core/internal/thread_state.h>
#include <weft/sched/sync/spinlock.h>

namespace weft::detail {

class biased_lock {
 public:
  static constexpr std::uint32_t uses_before_bias = 1U << 14;

  [[gnu::always_inline]] void lock() noexcept {
    if (enter_as_favourite()) return;
    plain_.lock();
    if (--until_review_ == 0) [[unlikely]]
      review();
  }

  // Fails while another thread is the favourite, since taking the bias away means waiting for it.
  [[nodiscard]] bool try_lock() noexcept {
    if (enter_as_favourite()) return true;
    if (!plain_.try_lock()) return false;
    if (favourite_.load(std::memory_order_relaxed) != nullptr) {
      plain_.unlock();
      return false;
    }
    if (--until_review_ == 0) [[unlikely]]
      review();
    return true;
  }

  void unlock() noexcept {
    if (!biased_) return plain_.unlock();
    inside_.store(false, std::memory_order_release);  // pairs with the acquire in revoke()
    // Keeps the two stores apart. As one, with a computed address, it holds up the loads after it.
    asm volatile("");
  }

  // Runs a `brief` step under the lock if this thread is the favourite, and gives what that gives.
  // Otherwise false.
  [[gnu::always_inline]] bool try_as_favourite(std::predicate auto brief) noexcept {
    if (!enter_as_favourite()) return false;
    const bool done = brief();
    inside_.store(false, std::memory_order_release);  // pairs with the acquire in revoke()
    return done;
  }

  // With the lock held.
  [[nodiscard]] bool is_biased() const noexcept { return biased_; }

 private:
  [[gnu::always_inline]] bool enter_as_favourite() noexcept {
    if (favourite_.load(std::memory_order_relaxed) != &my_thread()) return false;
    inside_.store(true, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    // The acquire keeps what the lock guards below this line.
    if (favourite_.load(std::memory_order_acquire) != nullptr) [[likely]]
      return true;
    inside_.store(false, std::memory_order_release);
    return false;
  }

  // These are called with `plain_`.
  WEFT_PER_THREAD void review() noexcept;
  void revoke() noexcept;

  static constexpr std::uint32_t samples = 8;

  std::atomic<const thread_state*> favourite_{nullptr};
  // These are guarded by `plain_`.
  const thread_state* candidate_ = nullptr;  // for good, once it has been the favourite: see rule 1
  std::uint32_t until_review_ = uses_before_bias / samples;  // 1 while there is a favourite
  std::uint8_t losses_ : 5 = 0;
  std::uint8_t streak_ : 3 = 0;  // of samples that found the candidate
  spinlock plain_;
  std::atomic<bool> inside_{false};
  bool biased_ = false;  // guarded by the lock as a whole
};

}  // namespace weft::detail
