#pragma once

#include <atomic>
#include <cstdint>

namespace weft::detail {

// A count that one thread writes and any may read.
class counter {
 public:
  void add(std::uint64_t amount = 1) noexcept {
    // Pairs with the acquire in get(), so that a reader sees what was counted.
    value_.store(value_.load(std::memory_order_relaxed) + amount, std::memory_order_release);
  }
  [[nodiscard]] std::uint64_t get() const noexcept {
    return value_.load(std::memory_order_acquire);
  }

 private:
  std::atomic<std::uint64_t> value_{0};
};

}  // namespace weft::detail
