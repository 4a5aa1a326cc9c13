// Starting Gs, their results and errors, and the end of a runtime.
#include <weft/sched/executor/go.h>

#include <doctest/doctest.h>

#include <coroutine>
#include <memory>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <weft/core/task/attempt.h>
#include <weft/sched/cancel/shield.h>
#include <weft/sched/cancel/timeout.h>
#include <weft/sched/executor/when_all.h>
#include <weft/sched/fiber/wait.h>
#include <weft/test/support/runtime.h>

namespace {

using namespace std::chrono_literals;
using namespace weft::test;
using doctest::Contains;
using weft::go;
using weft::task;

TEST_CASE("run gives the result of main, or its exception") {
  int target = 0;
  CHECK(weft::run(number(1)) == 1);
  CHECK(weft::run([] { return 2; }) == 2);
  CHECK(*weft::run([]() -> task<std::unique_ptr<int>> { co_return std::make_unique<int>(3); }) ==
        3);
  CHECK(&weft::run([&]() -> task<int&> { co_return target; }) == &target);
  CHECK_THROWS_WITH_AS(weft::run(fail("main")), "main", std::runtime_error);
}

TEST_CASE("go starts tasks, callables, members and other awaitables") {
  struct adder {
    task<int> add(const std::string& text) const {
      co_await weft::yield();
      co_return base + static_cast<int>(text.size());
    }
    int base;
  };
  weft::run([]() -> task<> {
    const adder ten{10};
    CHECK(co_await go(number(1)) == 1);
    CHECK(co_await go(number, 2) == 2);
    CHECK(co_await go([](std::unique_ptr<int> owned) { return *owned; },
                      std::make_unique<int>(3)) == 3);
    // The std::string that the literal becomes must outlive the yield.
    CHECK(co_await go(&adder::add, &ten, "a literal too long for a small string") == 47);
    CHECK(co_await go([](auto... each) { return (each + ...); }, 1, 2, 3, 4, 5, 6) == 21);
    co_await go(weft::sleep(1us));
  });
}

TEST_CASE("a temporary lambda keeps its captures while it sleeps") {
  weft::run([]() -> task<> {
    auto handle = go([text = std::string(100, 'x')]() -> task<std::string> {
      co_await weft::sleep(1ms);
      co_return text;
    });
    CHECK(co_await handle == std::string(100, 'x'));
  });
}

TEST_CASE("what a G owns is destroyed when it ends, not when its handle is") {
  std::atomic<int> destroyed = 0;
  weft::run([&]() -> task<> {
    auto handle = go([held = tracer(destroyed)] {});
    co_await handle;
    CHECK(destroyed == 1);
  });
}

TEST_CASE("a cancelled G gets cancelled at each wait") {
  weft::run(
      []() -> task<> {
        int caught = 0;
        auto handle = go([&]() -> task<> {
          for (int i = 0; i < 3; ++i) {
            try {
              co_await forever();
            } catch (const weft::cancelled&) {
              ++caught;
            }
          }
          co_await weft::yield();
        });
        co_await weft::yield();
        CHECK_FALSE(handle.done());
        handle.cancel();
        try {
          co_await handle;
        } catch (const weft::cancelled&) {
          ++caught;
        }
        CHECK(caught == 4);
        CHECK(handle.done());
      },
      one_thread);
}

TEST_CASE("a wait for a handle that times out leaves the G running") {
  weft::run([]() -> task<> {
    std::atomic<bool> open = false;
    auto handle = go([&]() -> task<int> {
      co_await until([&] { return open.load(); });
      co_return 5;
    });
    CHECK((co_await weft::attempt(weft::timeout(0s, handle))).error() == std::errc::timed_out);
    open = true;
    CHECK(co_await handle == 5);
  });
}

TEST_CASE("misusing a handle is an error that says how") {
  weft::run(
      []() -> task<> {
        auto handle = go(number(1));
        co_await handle;
        const auto twice = co_await weft::attempt(handle);
        CHECK_THROWS_WITH_AS(twice.value(), Contains("awaited twice"), std::logic_error);

        weft::join_handle<int> empty;
        const auto moved = co_await weft::attempt(empty);
        CHECK_THROWS_WITH_AS(moved.value(), Contains("moved from"), std::logic_error);
        CHECK_THROWS_AS(empty.cancel(), std::logic_error);

        auto shared = go(weft::yield());
        const auto both = co_await weft::attempt(weft::when_all(shared, shared));
        CHECK_THROWS_WITH_AS(std::rethrow_exception(both.exception()), Contains("another G"),
                             std::logic_error);
      },
      one_thread);
}

TEST_CASE("run inside run, wait in a task and go outside a runtime are errors") {
  weft::run([] {
    CHECK_THROWS_WITH_AS(weft::run(number(1)), Contains("inside a runtime"), std::logic_error);
    CHECK_THROWS_WITH_AS(weft::wait(number(1)), Contains("co_await"), std::logic_error);
  });
  CHECK_THROWS_WITH_AS(go(number(1)), Contains("no runtime"), std::logic_error);
}

TEST_CASE("an error that nobody can observe cancels the runtime and comes out of run") {
  CHECK_THROWS_WITH(weft::run([]() -> task<> {
                      go(fail("detached"));
                      co_await forever();
                    }),
                    "detached");
  CHECK_THROWS_WITH(weft::run([]() -> task<> {
                      auto handle = go(fail("dropped"));
                      co_await until([&] { return handle.done(); });
                    }),
                    "dropped");
}

TEST_CASE("an error during shutdown stays reachable behind main's") {
  try {
    weft::run([]() -> task<> {
      go([]() -> task<> {
        try {
          co_await forever();
        } catch (const weft::cancelled&) {
          throw std::runtime_error("late");
        }
      });
      co_await fail("main");
    });
    FAIL("run returned");
  } catch (const std::runtime_error& error) {
    CHECK(error.what() == std::string("main"));
    REQUIRE(weft::later_errors().size() == 1);
    CHECK_THROWS_WITH(std::rethrow_exception(weft::later_errors()[0]), "late");
  }
}

TEST_CASE("an error whose handle outlives the runtime is reported") {
  int reports = 0;
  {
    weft::join_handle<> handle;
    weft::runtime({.on_error = [&](auto /*context*/, const auto& error) {
      ++reports;
      CHECK_THROWS_WITH(std::rethrow_exception(error), "orphan");
    }}).run([&] { handle = go(fail("orphan")); });
    handle.cancel();
    CHECK(reports == 0);
  }
  CHECK(reports == 1);
}

TEST_CASE("when run returns every destructor has run") {
  std::atomic<int> destroyed = 0;
  weft::run(
      [&] {
        for (int i = 0; i < 1000; ++i) go(hold_forever(tracer(destroyed)));
      },
      {.procs = 3});
  CHECK(destroyed == 1000);
}

// Resumed by whoever calls open(), as another library's awaitable would be.
struct foreign_gate {
  static bool await_ready() { return false; }
  void await_suspend(std::coroutine_handle<> handle) { waiting.store(handle.address()); }
  static int await_resume() { return 7; }
  void open() {
    spin_until([&] { return waiting.load() != nullptr; });
    std::coroutine_handle<>::from_address(waiting.exchange(nullptr)).resume();
  }
  std::atomic<void*> waiting = nullptr;
};

TEST_CASE("destructors may start and wake Gs during shutdown") {
  struct heir {
    ~heir() {
      if (left == 0) {
        gate->open();
        return;
      }
      go([gate = gate, destroyed = destroyed, left = left - 1]() -> task<> {
        const heir next{gate, destroyed, left};
        co_await hold_forever(tracer(*destroyed));
      });
    }
    foreign_gate* gate;
    std::atomic<int>* destroyed;
    int left;
  };
  foreign_gate gate;
  std::atomic<int> destroyed = 0;
  weft::run(
      [&] {
        go([&]() -> task<> { destroyed += co_await gate; });
        go([&]() -> task<> {
          const heir first{&gate, &destroyed, 100};
          co_await forever();
        });
      },
      {.procs = 2});
  CHECK(destroyed == 107);
}

TEST_CASE("another thread may resume a coroutine the instant that it suspends") {
  constexpr int rounds = scaled(20'000);
  foreign_gate gate;
  std::jthread opener([&] {
    for (int i = 0; i < rounds; ++i) gate.open();
  });
  const int sum = weft::run([&]() -> task<int> {
    int total = 0;
    for (int i = 0; i < rounds; ++i) {
      total += co_await go([&]() -> task<int> { co_return co_await gate; });
      REQUIRE(weft::procs() > 0);  // back in the runtime, and not on the opener's thread
    }
    co_return total;
  });
  CHECK(sum == 7 * rounds);
}

TEST_CASE("a handle may be freed as soon as its G is seen to have ended") {
  weft::run(
      []() -> task<> {
        long sum = 0;
        for (int i = 0; i < scaled(50'000); ++i) {
          auto handle = std::make_unique<weft::join_handle<int>>(go(number(1)));
          sum += co_await *handle;
        }
        CHECK(sum == scaled(50'000));
      },
      {.procs = 4});
}

TEST_CASE("any thread may use a long-lived runtime") {
  weft::runtime runtime({.procs = 2});
  std::atomic<int> sum = 0;
  {
    std::vector<std::jthread> users;
    for (int i = 0; i < 4; ++i) {
      users.emplace_back([&] {
        for (int k = 0; k < 100; ++k)
          sum += runtime.run(number(1)) + weft::wait(runtime.go(number, 2));
      });
    }
  }
  CHECK(sum == 1200);
  runtime.shutdown();
  runtime.shutdown();
  CHECK_THROWS_WITH_AS(runtime.go(number(1)), Contains("shut down"), std::logic_error);
  CHECK_THROWS_WITH_AS(runtime.run(number(1)), Contains("shut down"), std::logic_error);
}

TEST_CASE("a long-lived runtime throws an unobserved error from shutdown") {
  weft::runtime runtime;
  runtime.go(fail("detached"));
  CHECK_THROWS_WITH(runtime.shutdown(), "detached");
}

TEST_CASE("a task does not inherit the exception of the thread that waits for it") {
  try {
    throw std::runtime_error("the caller's");
  } catch (const std::runtime_error&) {
    CHECK_FALSE(weft::run([] { return static_cast<bool>(std::current_exception()); }, one_thread));
    CHECK_THROWS_WITH(weft::wait(fail("the task's")), "the task's");
    CHECK_THROWS_WITH(throw, "the caller's");
  }
}

TEST_CASE("wait blocks a plain thread, and leaves no G behind") {
  CHECK(weft::wait(number(4)) == 4);
  CHECK_THROWS_AS(weft::wait(weft::timeout(1ms, forever())), weft::timed_out);
  std::atomic<int> destroyed = 0;
  weft::wait([](std::atomic<int>& count) -> task<> {
    go(hold_forever(tracer(count)));
    co_await weft::yield();
  }(destroyed));
  CHECK(destroyed == 1);
  CHECK(std::get<1>(weft::wait(weft::when_all(weft::sleep(1us), number(5)))) == 5);
}

}  // namespace
