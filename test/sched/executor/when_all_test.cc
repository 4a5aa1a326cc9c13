// when_all and when_any.
#include <doctest/doctest.h>

#include <memory>
#include <stdexcept>
#include <vector>

#include <weft/core/task/attempt.h>
#include <weft/io/sim/doctest.h>
#include <weft/sched/cancel/scope.h>
#include <weft/sched/cancel/shield.h>
#include <weft/sched/cancel/timeout.h>
#include <weft/sched/channel/channel.h>
#include <weft/test/support/errors_of.h>

namespace {

using namespace std::chrono_literals;
using namespace weft;
using namespace weft::test;

TEST_CASE("when_all gives every result, in a tuple or a vector") {
  weft::run([]() -> task<> {
    int target = 0;
    auto [one, nothing, owned, place] = co_await when_all(
        number(1), weft::sleep(1us),
        []() -> task<std::unique_ptr<int>> { co_return std::make_unique<int>(3); }(),
        [](int& lent) -> task<int&> { co_return lent; }(target));
    CHECK(one + *owned == 4);
    CHECK(&place.get() == &target);

    std::vector<task<int>> many;
    std::vector<int> expected;
    for (int i = 0; i < 1000; ++i) {
      many.push_back(number(i));
      expected.push_back(i);
    }
    CHECK((co_await when_all(std::move(many)) == expected));
    CHECK((co_await when_all(std::vector<task<int>>())).empty());
    co_await when_all(std::vector<task<>>());
  });
}

TEST_CASE("a when_all cannot be awaited twice, even if it is moved in between") {
  weft::run([]() -> task<> {
    std::vector<task<int>> one;
    one.push_back(number(1));
    auto all = weft::when_all(std::move(one));
    CHECK((co_await all).size() == 1);
    CHECK_THROWS_AS(co_await all, std::logic_error);
    CHECK_THROWS_AS(co_await weft::timeout(1h, std::move(all)), std::logic_error);
  });
}

TEST_CASE("the children of when_all run at the same time") {
  for (const unsigned procs : {1U, 2U}) {
    std::atomic<int> arrived = 0;
    auto meet = [&]() -> task<> {
      ++arrived;
      co_await until([&] { return arrived == 3; });
    };
    weft::run([&] { return when_all(meet(), meet(), meet()); }, {.procs = procs});
    CHECK(arrived == 3);
  }
}

TEST_CASE("when_all goes depth first") {
  struct tree {
    task<> grow(int depth) {
      most = std::max(most, ++alive);
      if (depth > 0) co_await when_all(grow(depth - 1), grow(depth - 1));
      --alive;
    }
    int alive = 0;
    int most = 0;
  } counted;
  weft::run(counted.grow(12), one_thread);
  // 13, unless it takes so long that a few children are begun early. Breadth first, it is 8,191.
  CHECK(counted.most >= 13);
  CHECK(counted.most < 500);
}

TEST_CASE("a tree of forks gives the same answer on any number of Ps") {
  for (const unsigned procs : {1U, 2U, 8U}) CHECK(weft::run(fib(20), {.procs = procs}) == 6765);
}

TEST_CASE("an error in when_all cancels the other children") {
  CHECK(weft::run(errors_of(as_task(when_all(fail_when_cancelled("b"), fail("a"), forever())))) ==
        "a, b");
}

TEST_CASE("a tree of forks that never parks can be cancelled") {
  CHECK_THROWS_AS(weft::run([] { return timeout(1ms, fib(80)); }, {.procs = 2}), weft::timed_out);
}

TEST_CASE("when_any cancels and awaits the rest, and drops no result") {
  weft::run([]() -> task<> {
    std::atomic<int> destroyed = 0;
    const auto [lost, won, also] =
        co_await when_any(hold_forever(tracer(destroyed)), number(1), number(2));
    CHECK_FALSE(lost.has_value());
    CHECK(won == 1);
    CHECK(also == 2);
    CHECK(destroyed == 1);

    std::vector<weft::sleep_operation> sleeps;
    sleeps.push_back(forever());
    sleeps.push_back(weft::sleep(1us));
    const auto ended = co_await when_any(std::move(sleeps));
    CHECK((!ended.at(0) && ended.at(1)));
    CHECK_THROWS_AS((void)when_any(std::vector<task<>>()), std::logic_error);
  });
  CHECK(weft::run(errors_of(as_task(when_any(forever(), fail("a"))))) == "a");
  CHECK(errors_when_cancelled(as_task(when_any(forever(), forever()))) == "cancelled");
}

TEST_CASE("a tree sees each cancel of its own, however many other Gs have been cancelled") {
  run(
      []() -> task<> {
        for (int i = 0; i < 20; ++i) {
          CHECK(co_await fib(3) == 2);
          auto other = go(forever());
          other.cancel();
          const auto [endless, quick] = co_await when_any(fib(80), number(i));
          CHECK((!endless && quick == i));
        }
      },
      one_thread);
}

}  // namespace
