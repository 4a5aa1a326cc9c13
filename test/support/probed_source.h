// An async generator of numbers that tells a test how far it has got, and whether it is open.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <numeric>
#include <stdexcept>
#include <utility>
#include <vector>

#include <weft/io/driver/runtime.h>
#include <weft/sched/executor/yield.h>
#include <weft/sched/pipeline.h>
#include <weft/test/support/runtime.h>

namespace weft::test {

using numbers = std::vector<int>;
using stream = async_generator<int>;

inline constexpr int endless = 1 << 30;

inline void on_two_ps(const std::function<task<>()>& body) { run(body, {.procs = 2}); }

inline numbers first(int count) {
  numbers all(count);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

inline task<numbers> all_of(stream items) { return std::move(items) | collect(); }

// What a test can see of a source.
struct probe {
  std::atomic<int> made = 0;
  std::atomic<int> open = 0;
};

enum class then : std::uint8_t { end, fail, hang };

inline stream count_to(probe& seen, int count, then last) {
  for (int i = 0; i < count; ++i) {
    ++seen.made;
    co_yield i;
  }
  if (last == then::fail) throw std::range_error("source");
  if (last == then::hang) co_await forever();
}

// Yields 0, 1, 2... It counts as open from its first item until a clean-up that has to wait.
inline stream source(probe& seen, int count, then last = then::end) {
  const auto clean_up = [&]() -> task<> {
    co_await yield();
    --seen.open;
  };
  ++seen.open;
  co_yield yield_from(count_to(seen, count, last) | finally(clean_up));
}

}  // namespace weft::test
