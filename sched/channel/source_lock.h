// source_lock: names the lock under which an arm of a select becomes ready. It converts from a
// spinlock. See <weft/sched/select_arm.h>.
#pragma once

#include <cstdint>

#include <weft/sched/channel/internal/biased_lock.h>
#include <weft/sched/sync/spinlock.h>

namespace weft {

class source_lock {
 public:
  // No lock.
  source_lock() = default;
  source_lock(spinlock& plain) noexcept : target_(&plain) {}  // NOLINT(*-explicit-*)
  source_lock(detail::biased_lock& biased) noexcept           // NOLINT(*-explicit-*)
      : target_(&biased), is_biased_(true) {}

  explicit operator bool() const noexcept { return target_ != nullptr; }
  [[nodiscard]] std::uintptr_t address() const noexcept {
    return reinterpret_cast<std::uintptr_t>(target_);
  }

  void lock() const noexcept { is_biased_ ? biased().lock() : plain().lock(); }
  void unlock() const noexcept { is_biased_ ? biased().unlock() : plain().unlock(); }
  [[nodiscard]] bool try_lock() const noexcept {
    return is_biased_ ? biased().try_lock() : plain().try_lock();
  }

 private:
  [[nodiscard]] spinlock& plain() const noexcept { return *static_cast<spinlock*>(target_); }
  [[nodiscard]] detail::biased_lock& biased() const noexcept {
    return *static_cast<detail::biased_lock*>(target_);
  }

  void* target_ = nullptr;
  bool is_biased_ = false;
};

}  // namespace weft
