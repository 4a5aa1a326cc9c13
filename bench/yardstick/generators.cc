// The workload for generators and pure stages.
#include <cstdint>
#include <functional>

#include "bench/yardstick/workload.h"

namespace {

// Out of line, or the compiler might make a plain loop of the whole.
[[gnu::noinline]] weft::generator<std::int64_t> naturals() {
  for (std::int64_t i = 0;; ++i) co_yield i;
}

std::int64_t pipeline() {
  return naturals() | weft::map([](std::int64_t i) { return i * 3; }) |
         weft::filter([](std::int64_t i) { return i % 2 == 0; }) | weft::take(50 * bench::million) |
         weft::reduce(std::int64_t{0}, std::plus());
}

const bench::workload registered("pipeline", pipeline);

}  // namespace
