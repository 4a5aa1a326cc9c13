// Stopping a pipeline whose source goes on for long without giving an item.
#include <doctest/doctest.h>

#include <atomic>
#include <chrono>
#include <ranges>
#include <system_error>

#include <weft/core/task/attempt.h>
#include <weft/sched/cancel/timeout.h>
#include <weft/test/support/stage_reader.h>

namespace {

using namespace weft;        // NOLINT(*-using-namespace)
using namespace weft::test;  // NOLINT(*-using-namespace)
using namespace std::chrono_literals;

generator<int> naturals() {
  for (int i = 0;; i = (i + 1) % endless) co_yield i;
}

bool is_small(int item) { return item < 3; }

// On one thread, a search that never let others run would hang.
TEST_CASE("a stage that is searching its source can be stopped") {
  const auto body = []() -> task<> {
    probe seen;
    for (const kind stage : kinds) {
      numbers got;
      co_await read_through(stage, 3, naturals() | filter(is_small), keeping(got, 3));
      co_await read_through(stage, 3, count_to(seen, endless, then::end) | filter(is_small),
                            keeping(got, 6));
      CHECK(got.size() == 6);
    }
    const auto times_out = [](stream items) -> task<bool> {
      co_return (co_await attempt(timeout(1ms, all_of(std::move(items))))).error() ==
          std::errc::timed_out;
    };
    CHECK(co_await times_out(std::views::iota(0) | drop(endless)));
    CHECK(co_await times_out(naturals() | flat_map([](int) { return numbers(); })));
  };
  on_two_ps(body);
  run(body, test::one_thread);
}

TEST_CASE("a generator function that is searching its input can be stopped") {
  on_two_ps([]() -> task<> {
    const auto small_ones = [](generator<int> items) -> generator<int> {
      for (const int item : items)
        if (is_small(item)) co_yield item;
    };
    numbers got;
    co_await read_through(kind::buffer, 3, naturals() | small_ones, keeping(got, 3));
    const auto three = [] {
      return naturals() | filter([n = 0L](int) mutable { return n++ < 3; });
    };
    const auto delegating = [&]() -> generator<int> { co_yield yield_from(three()); };
    co_await read_through(kind::buffer, 3, generator<int>(three()) | drop(0), keeping(got, 6));
    co_await read_through(kind::buffer, 3, delegating() | drop(0), keeping(got, 9));
    CHECK(got == numbers{0, 1, 2, 0, 1, 2, 0, 1, 2});
  });
}

TEST_CASE("cancelling a search leaves a borrowed pipeline open") {
  on_two_ps([]() -> task<> {
    std::atomic<bool> found = false;
    auto search = naturals() | filter([&](int) { return found.load(); });
    CHECK_THROWS_AS(co_await timeout(1ms, search | buffer(1) | collect()), timed_out);
    found = true;
    CHECK(search.next());
  });
}

}  // namespace
