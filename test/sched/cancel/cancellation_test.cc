// Scopes, when_all, when_any, timeout, shield and finally.
#include <doctest/doctest.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <weft/core/task/attempt.h>
#include <weft/io/sim/doctest.h>
#include <weft/sched/cancel/finally.h>
#include <weft/sched/cancel/scope.h>
#include <weft/sched/cancel/shield.h>
#include <weft/sched/cancel/timeout.h>
#include <weft/sched/channel/channel.h>
#include <weft/sched/executor/go.h>
#include <weft/sched/executor/when_all.h>
#include <weft/test/support/runtime.h>

namespace {

using namespace std::chrono_literals;
using namespace weft::test;
using weft::attempt;
using weft::scope;
using weft::task;
using weft::timeout;
using weft::when_all;
using weft::when_any;
using weft::with_scope;

task<> fail_when_cancelled(const char* why) {
  try {
    co_await forever();
  } catch (const weft::cancelled&) {
    throw std::runtime_error(why);
  }
}

// The messages of what a task throws, the later errors included.
task<std::string> errors_of(task<> work) {
  std::string all;
  try {
    co_await work;
  } catch (const weft::cancelled&) {
    all = "cancelled";
  } catch (const std::exception& first) {
    all = first.what();
    for (const auto& later : weft::later_errors()) {
      try {
        std::rethrow_exception(later);
      } catch (const std::exception& error) {
        all += std::string(", ") + error.what();
      }
    }
  }
  co_return all;
}

// The same, in a G that is cancelled once it waits.
std::string errors_when_cancelled(task<> work) {
  return weft::sim::run([&]() -> task<std::string> {
    auto handle = weft::go(errors_of(std::move(work)));
    // Virtual time passes only when every G waits.
    co_await weft::sleep(1ns);
    handle.cancel();
    co_return co_await handle;
  });
}

task<> as_task(weft::awaitable auto awaited) { (void)co_await awaited; }

task<long> fib(int n) {
  if (n < 2) co_return n;
  const auto [a, b] = co_await when_all(fib(n - 1), fib(n - 2));
  co_return a + b;
}

TEST_CASE("a scope ends only when its children have, and its state outlives them") {
  weft::run([]() -> task<> {
    std::atomic<int> sum = 0;
    const int answer = co_await with_scope(
        [&](scope& children, std::unique_ptr<int>& state) -> task<int> {
          for (int i = 0; i < 100; ++i) {
            children.go([&]() -> task<> {
              co_await weft::sleep(100us);
              children.go([&] { sum += *state; });
            });
          }
          co_return 42;
        },
        std::make_unique<int>(2));
    CHECK(answer == 42);
    CHECK(sum == 200);
  });
}

TEST_CASE("the first error cancels the body and the rest, and later ones stay reachable") {
  std::atomic<int> destroyed = 0;
  auto failing = [&](scope& children) -> task<> {
    children.go(hold_forever(tracer(destroyed)));
    children.go(fail_when_cancelled("second"));
    children.go(fail("first"));
    co_await forever();
  };
  CHECK(weft::run(errors_of(with_scope(failing))) == "first, second");
  CHECK(destroyed == 1);
  // They travel with the error, through a G and an outer scope.
  CHECK(weft::run(errors_of(with_scope([&](scope& outer) { outer.go(with_scope(failing)); }))) ==
        "first, second");
}

TEST_CASE("an error in the body cancels the children") {
  CHECK(weft::run(errors_of(with_scope([](scope& children) -> task<> {
          children.go(fail_when_cancelled("child"));
          co_await fail("body");
        }))) == "body, child");
}

TEST_CASE("a scope absorbs its own cancel, and join still waits for the children") {
  weft::run([]() -> task<> {
    std::atomic<int> destroyed = 0;
    const int seen = co_await with_scope([&](scope& children) -> task<int> {
      children.go(hold_forever(tracer(destroyed)));
      children.cancel();
      children.go(hold_forever(tracer(destroyed)));
      co_await children.join();
      co_return destroyed;
    });
    CHECK(seen == 2);
    co_await weft::yield();

    const auto stopped = co_await attempt(with_scope([](scope& children) -> task<int> {
      children.cancel();
      co_await forever();
      co_return 0;
    }));
    CHECK(stopped.error() == std::errc::operation_canceled);
  });
}

TEST_CASE("join can time out, and does not return as if all were well after an error") {
  bool went_on = false;
  CHECK(weft::run(errors_of(with_scope([&](scope& children) -> task<> {
          children.go(forever());
          CHECK((co_await attempt(timeout(0s, children.join()))).error() == std::errc::timed_out);
          children.go(fail("child"));
          co_await children.join();
          went_on = true;
        }))) == "child");
  CHECK_FALSE(went_on);
}

WEFT_SIM_TEST_CASE("a child that comes from outside as the scope ends is waited for, or refused") {
  scope* open = nullptr;
  int alive = 0;
  int refused = 0;
  const auto child = [&]() -> task<> {
    co_await weft::yield();
    --alive;
  };
  const auto feed = [&]() -> task<> {
    for (;; co_await weft::yield()) {
      if (open == nullptr || alive != 0) continue;
      try {
        open->go(child);
        ++alive;
      } catch (const std::logic_error&) {
        ++refused;
      }
    }
  };
  const auto open_until_one_is_refused = [&]() -> task<> {
    while (refused == 0) {
      co_await with_scope([&](scope& made) { open = &made; });
      open = nullptr;
      REQUIRE(alive == 0);
    }
  };
  co_await when_any(feed(), open_until_one_is_refused());
}

TEST_CASE("a child that joins its own scope gets an error") {
  CHECK_THROWS_WITH_AS(weft::run(with_scope([](scope& children) { children.go(children.join()); })),
                       doctest::Contains("itself"), std::logic_error);
  const auto joins_from_below = [](scope& children) {
    children.go(timeout(1h, when_all(timeout(1h, children.join()))));
  };
  CHECK_THROWS_WITH_AS(weft::run(with_scope(joins_from_below)), doctest::Contains("itself"),
                       std::logic_error);
}

TEST_CASE("a scope whose children were cancelled from outside does not look finished") {
  CHECK(errors_when_cancelled(with_scope([](scope& children) { children.go(forever()); })) ==
        "cancelled");
}

TEST_CASE("cancellation reaches the children while the body is shielded") {
  CHECK(errors_when_cancelled(with_scope([](scope& children) -> task<> {
          children.go(fail_when_cancelled("reached"));
          co_await weft::shield(children.join());
        })) == "reached");
}

task<> nest(int depth, std::atomic<int>& waiting) {
  if (depth == 0) {
    ++waiting;
    co_await forever();
  } else if (depth % 3 == 0) {
    co_await with_scope([&](scope& inner) { inner.go(nest(depth - 1, waiting)); });
  } else if (depth % 3 == 1) {
    co_await timeout(1h, nest(depth - 1, waiting));
  } else {
    co_await when_all(nest(depth - 1, waiting), number(1));
  }
}

TEST_CASE("another thread's cancel reaches a wait under a hundred thousand scopes") {
  std::atomic<int> waiting = 0;
  std::jthread canceller;
  weft::run(with_scope([&](scope& outermost) -> task<> {
    canceller = std::jthread([&] {
      spin_until([&] { return waiting == 1; });
      outermost.cancel();
    });
    co_await nest(scaled(100'000), waiting);
    FAIL("the wait ended by itself");
  }));
  CHECK(waiting == 1);
}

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

WEFT_SIM_TEST_CASE("timeout gives the result, or throws timed_out, and the G goes on") {
  CHECK(co_await timeout(1h, number(1)) == 1);
  const auto late = co_await attempt(timeout(1min, forever()));
  CHECK_THROWS_AS(late.value(), weft::timed_out);
  CHECK((co_await attempt(timeout(weft::now(), forever()))).error() == std::errc::timed_out);
  co_await weft::sleep(1s);
  CHECK(weft::sim::elapsed() == 61s);
  CHECK(weft::stats().timers == 0);
}

WEFT_SIM_TEST_CASE("a time that has passed starts nothing, and zero tries once") {
  weft::channel<int> ready(1);
  co_await ready.send(1);
  for (const weft::deadline past :
       {weft::deadline(weft::now()), weft::deadline(weft::now() - 1h), weft::deadline(-1ns),
        weft::deadline(weft::duration(-0.5s)), weft::deadline(std::chrono::hours::min())}) {
    const auto late = co_await attempt(timeout(past, ready.recv()));
    CHECK_THROWS_AS(late.value(), weft::timed_out);
    CHECK((co_await attempt(timeout(past, fail("started")))).error() == std::errc::timed_out);
  }
  CHECK(co_await timeout(0s, ready.recv()) == 1);
  CHECK((co_await attempt(timeout(0s, ready.recv()))).error() == std::errc::timed_out);
}

TEST_CASE("a loop of timeouts that have passed lets others run, and can be cancelled") {
  auto spin = []() -> task<> {
    for (;;) (void)co_await attempt(timeout(-1s, forever()));
  };
  CHECK_THROWS_AS(weft::run(timeout(1ms, spin()), one_thread), weft::timed_out);
}

TEST_CASE("a timeout's message speaks of no connection") {
  const weft::timed_out error;
  CHECK(std::string(error.what()) == "weft::timeout: Timed out");
  CHECK(error.code() == std::errc::timed_out);
}

TEST_CASE("timeout returns a result that came after the time was up") {
  auto stubborn = []() -> task<int> {
    try {
      co_await forever();
    } catch (const weft::cancelled&) {
    }
    co_return 9;
  };
  CHECK(weft::run(timeout(0s, stubborn())) == 9);
}

TEST_CASE("timeout absorbs only its own cancellation") {
  CHECK(errors_when_cancelled(as_task(timeout(1h, forever()))) == "cancelled");
  bool inner_saw_it = false;
  auto inner = [&]() -> task<> {
    try {
      co_await timeout(1h, forever());
    } catch (const weft::timed_out&) {
      inner_saw_it = true;
    }
  };
  CHECK_THROWS_AS(weft::sim::run(timeout(1min, inner())), weft::timed_out);
  CHECK_FALSE(inner_saw_it);
}

TEST_CASE("shield puts off cancellation, and timeout works inside it") {
  std::string log;
  auto body = [&]() -> task<> {
    co_await weft::shield(weft::sleep(1ms));
    log += "slept ";
    if (!co_await attempt(weft::shield(timeout(1ms, forever())))) log += "timed out ";
    log += std::to_string(co_await weft::shield(fib(5)));
    co_await when_all(number(1), number(2));
    log += " not cancelled";
  };
  CHECK(errors_when_cancelled(body()) == "cancelled");
  CHECK(log == "slept timed out 5");
}

TEST_CASE("finally cleans up after a value, an error and a cancellation") {
  int cleaned = 0;
  auto clean = [&]() -> task<> {
    co_await weft::sleep(1us);
    ++cleaned;
  };
  CHECK(weft::run(weft::finally(number(1), clean)) == 1);
  CHECK(weft::run(errors_of(weft::finally(fail("body"), clean()))) == "body");
  CHECK(errors_when_cancelled(weft::finally(forever, clean)) == "cancelled");
  CHECK(cleaned == 3);
  CHECK(weft::run(errors_of(weft::finally(fail("body"), fail("cleanup")))) == "body, cleanup");
  CHECK(errors_when_cancelled(weft::finally(forever(), fail("cleanup"))) == "cleanup");
}

}  // namespace
