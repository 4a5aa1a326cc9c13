// Async generators that Gs read by hand.
#include <doctest/doctest.h>

#include <chrono>
#include <stdexcept>

#include <weft/core/greenlet_generator.h>
#include <weft/io/sim/doctest.h>
#include <weft/sched/cancel/timeout.h>
#include <weft/sched/executor/go.h>
#include <weft/sched/fiber/wait.h>
#include <weft/test/support/probed_source.h>

namespace {

using namespace weft;        // NOLINT(*-using-namespace)
using namespace weft::test;  // NOLINT(*-using-namespace)
using namespace std::chrono_literals;

WEFT_SIM_TEST_CASE("a next() that times out lets the generator clean up, and the next one throws") {
  probe seen;
  stream items = source(seen, 1, then::hang);
  CHECK(co_await timeout(1h, items.next()) == 0);
  CHECK_THROWS_AS(co_await timeout(1min, items.next()), timed_out);
  CHECK(sim::elapsed() == 1min);
  CHECK(seen.open == 0);
  CHECK_THROWS_AS(co_await items.next(), std::logic_error);
}

TEST_CASE("generators that read each other keep the stack flat, however many they are") {
  on_two_ps([]() -> task<> {
    const auto add_one = [](stream items) -> stream {
      while (const auto item = co_await items.next()) co_yield *item + 1;
    };
    const int depth = scaled(200'000);
    probe seen;
    stream items = count_to(seen, 2, then::end);
    for (int i = 0; i < depth; ++i) items = add_one(std::move(items));
    CHECK(co_await items.next() == depth);
    CHECK(co_await all_of(std::move(items)) == numbers{depth + 1});
  });
}

TEST_CASE("a fiber reads async generators, and a greenlet generator that it reads may wait") {
  on_two_ps([]() -> task<> {
    co_await go_fiber([] {
      probe seen;
      stream items = source(seen, 3);
      CHECK(wait(items.next()) == 0);
      auto relayed = greenlet_generator<int>([&](auto& yield) {
        while (const auto item = wait(items.next())) yield(*item);
      });
      CHECK((std::move(relayed) | collect()) == numbers{1, 2});
      CHECK(wait(all_of(source(seen, 3))) == first(3));
      CHECK(seen.open == 0);
    });
  });
}

}  // namespace
