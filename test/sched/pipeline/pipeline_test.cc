#include <weft/sched/pipeline.h>

#include <doctest/doctest.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <memory>
#include <random>
#include <stdexcept>
#include <vector>

#include <weft/core/greenlet_generator.h>
#include <weft/core/task/attempt.h>
#include <weft/io/sim/doctest.h>
#include <weft/sched/cancel/finally.h>
#include <weft/sched/executor/go.h>
#include <weft/sched/sync/event.h>
#include <weft/test/support/runtime.h>
#include <weft/test/support/stage_reader.h>
#include <weft/test/support/tracked.h>

// NOLINTBEGIN(bugprone-unchecked-optional-access): value() throws, which fails the test.
namespace {

using namespace weft;        // NOLINT(*-using-namespace)
using namespace weft::test;  // NOLINT(*-using-namespace)
using namespace std::chrono_literals;

TEST_CASE("random concurrent pipelines equal plain loops, however they end") {
  on_two_ps([]() -> task<> {
    for (unsigned seed = 0; seed < 300; ++seed) {
      std::mt19937 random(seed);
      const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
      const kind stage = kinds.at(below(kinds.size()));
      const int count = below(40);
      const int wanted = 1 + below(60);
      const then last = below(3) == 0 ? then::fail : then::end;

      probe seen;
      numbers got;
      const consumer more = [&](int item) -> task<bool> {
        got.push_back(co_await unhurried(item));
        co_return std::ssize(got) < wanted;
      };
      const auto outcome =
          co_await attempt(read_through(stage, 1 + below(5), source(seen, count, last), more));

      CAPTURE(seed);
      REQUIRE(seen.open == 0);
      REQUIRE(std::ssize(got) == std::min(count, wanted));
      if (stage == kind::unordered) std::ranges::sort(got);
      if (stage != kind::unordered || wanted >= count) REQUIRE(got == first(std::ssize(got)));
      if (last == then::end) REQUIRE(outcome);
      if (last == then::fail && wanted > count) REQUIRE_THROWS_WITH(outcome.value(), "source");
    }
  });
}

TEST_CASE("a slow consumer holds the source back, however long the input") {
  on_two_ps([]() -> task<> {
    for (const kind stage : kinds) {
      probe seen;
      int taken = 0;
      int furthest_ahead = 0;
      co_await read_through(stage, 4, source(seen, endless), [&](int) -> task<bool> {
        for (int i = 0; i < 10; ++i) co_await yield();
        furthest_ahead = std::max(furthest_ahead, seen.made - ++taken);
        co_return taken < 300;
      });
      CHECK(furthest_ahead <= (stage == kind::batch ? 8 : 5));
    }
  });
}

TEST_CASE("a consumer that fails or is cancelled waits for every stage to clean up") {
  on_two_ps([]() -> task<> {
    for (const kind stage : kinds) {
      probe seen;
      const consumer failing = [](int) -> task<bool> { throw std::range_error("consumer"); };
      const auto failed = co_await attempt(read_through(stage, 2, source(seen, endless), failing));
      CHECK_THROWS_WITH(failed.value(), "consumer");
      CHECK(seen.open == 0);

      // One source is cancelled while it waits, and one while it is held back.
      for (const int count : {1, endless}) {
        event reading;
        auto reader =
            go(read_through(stage, 2, source(seen, count, then::hang), [&](int) -> task<bool> {
              reading.set();
              co_await yield();
              co_return true;
            }));
        co_await reading.wait();
        reader.cancel();
        CHECK_THROWS_AS(co_await reader, cancelled);
        CHECK(seen.open == 0);
      }
    }
  });
}

TEST_CASE("a source that ends by cancellation does not look as if it had ended") {
  on_two_ps([]() -> task<> {
    const auto cut_off = []() -> stream {
      co_yield 1;
      throw cancelled{};
    };
    const consumer all = [](int) -> task<bool> { co_return true; };
    for (const kind stage : kinds)
      CHECK_THROWS_AS(co_await read_through(stage, 2, cut_off(), all), cancelled);
  });
}

TEST_CASE("a pipeline in a clean-up runs to its end while the runtime shuts down") {
  for (const kind stage : kinds) {
    probe seen;
    numbers got;
    on_two_ps([&]() -> task<> {
      go(finally(test::forever(),
                 [&] { return read_through(stage, 2, source(seen, 20), keeping(got)); }));
      co_return;
    });
    std::ranges::sort(got);
    CHECK(got == first(20));
    CHECK(seen.open == 0);
  }
}

TEST_CASE("shutting down ends the stages of a pipeline that is not shielded") {
  for (const kind stage : kinds) {
    probe seen;
    numbers got;
    on_two_ps([&]() -> task<> {
      go(read_through(stage, 2, source(seen, 1, then::hang), keeping(got)));
      co_await test::until([&] { return seen.made == 1; });
    });
    CHECK(seen.open == 0);
  }
}

TEST_CASE("parallel_map runs its limit of calls at once, and no more") {
  on_two_ps([]() -> task<> {
    probe seen;
    numbers got;
    event all_begun;
    std::atomic<int> running = 0;
    const mapping gated = [&](int item) -> task<int> {
      const int together = ++running;
      CHECK(together <= 4);
      if (together == 4) all_begun.set();
      co_await all_begun.wait();
      co_await unhurried(item);
      --running;
      co_return item;
    };
    co_await read_mapped(source(seen, 50), 4, gated, order::as_given, keeping(got));
    CHECK(got == first(50));
  });
}

TEST_CASE("as_finished lets a result overtake a call that is still waiting") {
  on_two_ps([]() -> task<> {
    event overtaken;
    const mapping first_waits = [&](int item) -> task<int> {
      if (item == 0) co_await overtaken.wait();
      co_return item;
    };
    probe seen;
    numbers got;
    const consumer noting = [&](int item) -> task<bool> {
      got.push_back(item);
      if (item == 2) overtaken.set();
      co_return true;
    };
    co_await read_mapped(source(seen, 3), 2, first_waits, order::as_finished, noting);
    CHECK(got == numbers{1, 2, 0});
  });
}

TEST_CASE("an error in parallel_map keeps its place, and cancels the calls behind it") {
  on_two_ps([]() -> task<> {
    for (const order delivery : {order::as_given, order::as_finished}) {
      event failing;
      const mapping third_fails = [&](int item) -> task<int> {
        const tracked local;
        if (item == 2) {
          failing.set();
          throw std::range_error("call");
        }
        co_await failing.wait();
        if (item > 2 || delivery == order::as_finished) co_await test::forever();
        co_return item;
      };
      probe seen;
      numbers got;
      CHECK_THROWS_WITH(
          co_await read_mapped(source(seen, endless), 5, third_fails, delivery, keeping(got)),
          "call");
      CHECK(got == (delivery == order::as_given ? numbers{0, 1} : numbers{}));
      CHECK(seen.open == 0);
      CHECK(tracked::alive == 0);
    }
  });
}

TEST_CASE("an error in an item that was made ahead is not lost at an early stop") {
  on_two_ps([]() -> task<> {
    event failed;
    const mapping third_fails = [&](int item) -> task<int> {
      if (item < 2) co_await failed.wait();
      if (item < 2) co_return item;
      failed.set();
      throw std::range_error("ahead");
    };
    probe seen;
    numbers got;
    CHECK_THROWS_WITH(
        co_await read_mapped(source(seen, 3), 3, third_fails, order::as_given, keeping(got, 1)),
        "ahead");
  });
}

TEST_CASE("merge reads all at once, keeps the order of each, and fails as a whole") {
  on_two_ps([]() -> task<> {
    probe seen;
    numbers got;
    co_await (merge(source(seen, 0, then::hang), source(seen, 20), numbers()) |
              read_while(keeping(got, 20)));
    CHECK(got == first(20));

    std::vector<stream> parts;
    parts.push_back(source(seen, 0, then::hang));
    parts.push_back(source(seen, 3, then::fail));
    CHECK_THROWS_WITH(co_await (merge(std::move(parts)) | read_while(keeping(got))), "source");
    CHECK(seen.open == 0);
    got.clear();
    co_await (merge(std::vector<stream>()) | read_while(keeping(got)));
    CHECK(got.empty());
  });
}

WEFT_SIM_TEST_CASE("a batch goes out when it is full, when its time is up, and at the end") {
  probe seen;
  const auto by_size = co_await (source(seen, 5) | batch(2, 1h) | take(9) | collect());
  CHECK(by_size == std::vector<numbers>{{0, 1}, {2, 3}, {4}});
  CHECK(sim::elapsed() == 0s);

  const auto by_time =
      co_await (source(seen, 3, then::hang) | batch(endless, 5s) | take(1) | collect());
  CHECK(by_time == std::vector<numbers>{{0, 1, 2}});
  CHECK(sim::elapsed() == 5s);
}

WEFT_SIM_TEST_CASE("throttle spaces items out, and does not delay the first") {
  CHECK(co_await all_of(first(1) | throttle(1h)) == first(1));
  CHECK(sim::elapsed() == 0s);
  CHECK(co_await all_of(first(4) | throttle(2s)) == first(4));
  CHECK(sim::elapsed() == 6s);
}

TEST_CASE("items go to a channel and come from one") {
  on_two_ps([]() -> task<> {
    probe seen;
    channel<int> pipe(2);
    auto receiver = go(all_of(from_channel(pipe)));
    co_await (source(seen, 2) | to_channel(pipe, at_end::leave_open));
    co_await (source(seen, 3) | to_channel(pipe));
    CHECK(co_await receiver == numbers{0, 1, 0, 1, 2});
    CHECK_THROWS(co_await (source(seen, 3) | to_channel(pipe)));
    CHECK(seen.open == 0);
  });
}

TEST_CASE("run_in lets a concurrent pipeline be read by hand, and the scope waits for it") {
  on_two_ps([]() -> task<> {
    probe seen;
    for (const bool closes : {false, true}) {
      co_await with_scope([&](scope& owner) -> task<> {
        stream items = source(seen, endless) | buffer(2) | run_in(owner);
        CHECK(co_await items.next() == 0);
        CHECK(co_await items.next() == 1);
        if (!closes) co_return;
        co_await items.close();
        CHECK(seen.open == 0);
      });
      CHECK(seen.open == 0);
    }
    const auto failing = [&](scope& owner) {
      return all_of(source(seen, 1, then::fail) | buffer(2) | run_in(owner));
    };
    CHECK_THROWS_WITH(co_await with_scope(failing), "source");
  });
}

TEST_CASE("concurrent stages nest, and take any source and move-only items") {
  on_two_ps([]() -> task<> {
    auto visited = greenlet_generator<int>([](auto& yield) {
      for (const tracked local;;) yield(1);
    });
    const auto pass_on = [](stream items) -> stream { co_yield yield_from(std::move(items)); };
    const int sum =
        co_await (std::move(visited) | buffer(1) | pass_on |
                  parallel_map(2, [](int item) { return std::make_unique<int>(item); }) | take(50) |
                  reduce(0, [](int total, std::unique_ptr<int> item) { return total + *item; }));
    CHECK(sum == 50);
    CHECK(tracked::alive == 0);
  });
}

TEST_CASE("a source that had begun is closed, though its concurrent stage never starts") {
  on_two_ps([]() -> task<> {
    probe seen;
    stream begun = source(seen, endless);
    co_await begun.next();
    co_await (std::move(begun) | buffer(2) | take(0) | collect());
    CHECK(seen.made == 1);
    CHECK(seen.open == 0);
  });
}

TEST_CASE("limits that make no sense are refused") {
  CHECK_THROWS_AS((void)buffer(-1), std::invalid_argument);
  CHECK_THROWS_AS((void)parallel_map(0, mapping(unhurried)), std::invalid_argument);
  CHECK_THROWS_AS((void)batch(0, 1s), std::invalid_argument);
}

}  // namespace
// NOLINTEND(bugprone-unchecked-optional-access)
