// An item that counts its instances and copies, and that a sanitizer sees being destroyed twice.
#pragma once

#include <atomic>
#include <memory>
#include <utility>

namespace weft::test {

class tracked {
 public:
  static inline std::atomic<int> alive = 0;
  static inline std::atomic<int> copies = 0;

  explicit tracked(int number = 0) : number_(std::make_unique<int>(number)) { ++alive; }
  tracked(const tracked& other) : tracked(other.number()) { ++copies; }
  tracked(tracked&& other) noexcept : number_(std::move(other.number_)) { ++alive; }
  tracked& operator=(tracked&&) noexcept = default;
  ~tracked() { --alive; }

  [[nodiscard]] int number() const { return *number_; }

 private:
  std::unique_ptr<int> number_;
};

}  // namespace weft::test
