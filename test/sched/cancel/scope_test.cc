// with_scope: its children, their errors and their cancellation.
#include <doctest/doctest.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <thread>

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

}  // namespace
