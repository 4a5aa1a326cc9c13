// Catches a second G in an object that takes one at a time.
#pragma once

#include <atomic>

#include <weft/core/task/errors.h>

namespace weft::detail {

class exclusive {
 public:
  class [[nodiscard]] use {
   public:
    use(exclusive& of, const char* complaint) : of_(of) {
      // Pairs with the last user's release.
      if (of.taken_.exchange(true, std::memory_order_acquire)) throw_misuse(complaint);
    }
    use(const use&) = delete;
    use& operator=(const use&) = delete;
    ~use() { of_.taken_.store(false, std::memory_order_release); }

   private:
    exclusive& of_;
  };

  exclusive() = default;
  exclusive(exclusive&& /*idle*/) noexcept {}
  exclusive& operator=(exclusive&& /*idle*/) noexcept { return *this; }

  // Throws std::logic_error if it is in use.
  void check(const char* complaint) const {
    if (taken_.load(std::memory_order_relaxed)) throw_misuse(complaint);
  }

 private:
  std::atomic<bool> taken_{false};
};

}  // namespace weft::detail
