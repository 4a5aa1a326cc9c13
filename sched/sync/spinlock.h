// A one-byte lock for sections of a few instructions, such as the queue of a channel. It costs one
// locked instruction where std::mutex costs two. Never wait, or run users' code, while holding it.
//
// Its memory may be freed as soon as the next holder has it: unlock() ends with the releasing
// store.
#pragma once

#include <atomic>

namespace weft {

class spinlock {
 public:
  void lock() noexcept {
    // Pairs with the release in unlock().
    if (held_.exchange(true, std::memory_order_acquire)) [[unlikely]]
      contend();
  }
  [[nodiscard]] bool try_lock() noexcept {
    return !held_.exchange(true, std::memory_order_acquire);
  }
  // Pairs with the release in unlock().
  [[nodiscard]] bool is_free() const noexcept { return !held_.load(std::memory_order_acquire); }
  void unlock() noexcept { held_.store(false, std::memory_order_release); }

 private:
  void contend() noexcept;
  std::atomic<bool> held_{false};
};

// As std::lock_guard, without the cost of including <mutex>.
class [[nodiscard]] spin_guard {
 public:
  explicit spin_guard(spinlock& lock) noexcept : lock_(lock) { lock_.lock(); }
  spin_guard(const spin_guard&) = delete;
  spin_guard& operator=(const spin_guard&) = delete;
  ~spin_guard() { lock_.unlock(); }

 private:
  spinlock& lock_;
};

}  // namespace weft
