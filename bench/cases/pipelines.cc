// Generators and pipelines. The sources are not inlined, as if they were in another file.
#include <array>
#include <functional>
#include <numeric>
#include <vector>

#include "bench/cases/case.h"

namespace everyday {
namespace {

[[gnu::noinline]] weft::generator<int64_t> between(int64_t first, int64_t end) {
  for (int64_t i = first; i < end; ++i) co_yield i;
}

[[gnu::noinline]] weft::async_generator<int64_t> async_between(int64_t first, int64_t end) {
  for (int64_t i = first; i < end; ++i) co_yield i;
}

weft::generator<int64_t> by_halves(int64_t first, int64_t end) {
  if (end - first == 1) {
    co_yield first;
  } else {
    co_yield weft::yield_from(by_halves(first, (first + end) / 2));
    co_yield weft::yield_from(by_halves((first + end) / 2, end));
  }
}

task loop_over(int64_t count) {
  int64_t sum = 0;
  for (const int64_t item : between(0, count)) sum += item;
  co_return sum;
}

task walk_trees(int64_t count) {
  int64_t sum = 0;
  for (int64_t i = 0; i < count; i += 1000)
    for (const int64_t item : by_halves(i, i + 1000)) sum += item;
  co_return sum;
}

task pull_from(weft::generator<int64_t> items) {
  int64_t sum = 0;
  while (const auto item = items.next()) sum += *item;
  co_return sum;
}

task short_generators(int64_t count) {
  int64_t sum = 0;
  for (int64_t i = 0; i < count; i += 4)
    for (const int64_t item : between(i, i + 4)) sum += item;
  co_return sum;
}

task from_greenlet(int64_t count) {
  return pull_from(weft::greenlet_generator<int64_t>([count](auto& yield) {
    for (int64_t i = 0; i < count; ++i) yield(i);
  }));
}

template <form F>
F await_items(int64_t count) {
  auto items = async_between(0, count);
  int64_t sum = 0;
  while (const auto item = co_await items.next()) sum += *item;
  co_return sum;
}

auto total() { return weft::reduce(int64_t{0}, std::plus()); }

auto even_triples() {
  return weft::map([](int64_t item) { return item * 3; }) |
         weft::filter([](int64_t item) { return item % 2 == 0; });
}

auto batch_totals() {
  return weft::map([](const std::vector<int64_t>& items) {
    return std::accumulate(items.begin(), items.end(), int64_t{0});
  });
}

task pure_stages(int64_t count) { co_return between(0, count) | even_triples() | total(); }

task waiting_stages(int64_t count) { return async_between(0, count) | even_triples() | total(); }

task chunked(int64_t count) {
  co_return between(0, count) | weft::chunk(100) | batch_totals() | total();
}

task buffered(int64_t count) { return between(0, count) | weft::buffer(64) | total(); }

task batched(int64_t count) {
  return between(0, count) | weft::batch(100, 50ms) | batch_totals() | total();
}

task merged(int64_t count) {
  return weft::merge(between(0, count / 2), between(count / 2, count)) | total();
}

// Gives `item`, after so many dependent multiplications.
template <int rounds>
int64_t churn(int64_t item) {
  auto state = static_cast<std::uint64_t>(item) | 1;
  for (int i = 0; i < rounds; ++i) state *= state + 2;
  return state == 0 ? 0 : item;
}

template <int rounds>
task mapped_in_parallel(int64_t count) {
  return between(0, count) | weft::parallel_map(8, churn<rounds>) | total();
}

const auto pipeline_cases = std::to_array<timed_case>({
    {"generator/loop", loop_over},
    {"generator/next", +[](int64_t count) { return pull_from(between(0, count)); }},
    {"generator/short", short_generators},
    {"generator/recursive", walk_trees},
    {"greenlet_generator", from_greenlet},
    {"async_generator", await_items<task>, await_items<plain>},
    {"stages/pure", pure_stages},
    {"stages/async", waiting_stages},
    {"stages/chunk", chunked},
    {"buffer", buffered},
    {"batch", batched},
    {"merge", merged},
    {"parallel_map/cheap", mapped_in_parallel<1>},
    {"parallel_map/costly", mapped_in_parallel<10'000>},
});

}  // namespace
}  // namespace everyday
