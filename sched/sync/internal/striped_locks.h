// Locks for objects that may be gone by the time that their lock is wanted.
#pragma once

#include <array>
#include <cstdint>

#include <weft/sched/sync/spinlock.h>

namespace weft::detail {

class striped_locks {
 public:
  // Always the same for one address, which is not touched.
  spinlock& of(const void* address) noexcept {
    const std::uint64_t mixed = reinterpret_cast<std::uintptr_t>(address) * 0x9e3779b97f4a7c15U;
    return stripes_[mixed >> (64 - bits)].lock;
  }

 private:
  static constexpr unsigned bits = 8;
  struct alignas(64) stripe {
    spinlock lock;
  };
  std::array<stripe, 1U << bits> stripes_;
};

}  // namespace weft::detail
