// Seeded choices that are the same with every compiler and library, as those of <random>'s
// distributions are not. The generator is SplitMix64.
#pragma once

#include <chrono>
#include <cstdint>

namespace weft::detail::simulated {

class dice {
 public:
  explicit dice(std::uint64_t seed) noexcept : state_(seed) {}

  std::uint64_t next() noexcept {
    std::uint64_t bits = state_ += 0x9e3779b97f4a7c15U;
    bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31U);
  }

  std::uint64_t below(std::uint64_t bound) noexcept {
    return static_cast<std::uint64_t>((__uint128_t{next()} * bound) >> 64U);
  }
  bool one_in(std::uint64_t count) noexcept { return below(count) == 0; }
  bool chance(double probability) noexcept {
    return probability > 0 && static_cast<double>(next() >> 11U) * 0x1p-53 < probability;
  }
  // From zero to `most`, which is not negative.
  std::chrono::nanoseconds up_to(std::chrono::nanoseconds most) noexcept {
    return std::chrono::nanoseconds(below(static_cast<std::uint64_t>(most.count()) + 1));
  }

 private:
  std::uint64_t state_;
};

}  // namespace weft::detail::simulated
