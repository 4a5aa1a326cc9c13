// No G starves another, whatever it does between its waits.
#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <functional>
#include <thread>
#include <vector>

#include <weft/core/task/attempt.h>
#include <weft/io/net/tcp_listener.h>
#include <weft/sched/cancel/scope.h>
#include <weft/sched/channel/channel.h>
#include <weft/sched/executor/go.h>
#include <weft/sched/fiber/wait.h>
#include <weft/test/support/runtime.h>

namespace {

using namespace std::chrono_literals;
using namespace weft;
using namespace weft::test;

task<> nothing() { co_return; }

// Runs `hog` until a timer, the global queue and a fork that was queued before it have all had a
// turn.
void check_nothing_starves_beside(task<> (*hog)()) {
  weft::runtime runtime(one_thread);
  std::atomic<bool> from_outside = false;
  runtime.run([&] {
    return weft::when_any(hog(), [](auto& owner, auto& flag) -> task<> {
      co_await weft::sleep(1ms);
      std::jthread([&] { owner.go([&] { flag = true; }); }).join();
      co_await until([&] { return flag.load(); });
    }(runtime, from_outside));
  });
  CHECK(from_outside);
}

TEST_CASE("a G that never has to wait starves nobody") {
  check_nothing_starves_beside([]() -> task<> {
    for (;;) co_await weft::yield();
  });
  check_nothing_starves_beside([]() -> task<> {
    for (;;) co_await weft::when_all(nothing(), nothing());
  });
  check_nothing_starves_beside([]() -> task<> {
    for (;;) co_await go(nothing());
  });
  check_nothing_starves_beside([]() -> task<> {
    // Two pairs that wake each other, so that the slot for the G just woken is never empty.
    auto player = [](weft::channel<int> table, bool serves) -> task<> {
      for (;;) {
        if (serves) co_await table.send(0);
        if (!serves) co_await table.recv();
      }
    };
    const weft::channel<int> first;
    const weft::channel<int> second;
    co_await weft::when_all(player(first, true), player(first, false), player(second, true),
                            player(second, false));
  });
  check_nothing_starves_beside([]() -> task<> {
    for (;;) co_await weft::when_all(std::vector<task<>>());
  });
}

TEST_CASE("two Gs that wake each other forever starve neither timers, I/O nor the global queue") {
  weft::runtime runtime(steady(1));
  const weft::channel<int> ping;
  const weft::channel<int> pong;
  std::atomic<int> trips = 0;
  const auto relay = [&](const weft::channel<int>& from, const weft::channel<int>& to) -> task<> {
    for (;; ++trips) co_await to.send((co_await from.recv()).value());
  };
  runtime.go(relay(ping, pong));
  runtime.go(relay(pong, ping));
  weft::wait(ping.send(0));
  spin_until([&] { return trips > 100; });
  CHECK(runtime.run([]() -> task<char> {
    co_await weft::sleep(1ms);
    auto listener = weft::tcp_listener::bind("127.0.0.1:0");
    auto client = co_await weft::tcp_stream::connect(listener.local_address());
    auto server = co_await listener.accept();
    auto writer = weft::go([&]() -> task<> { co_await client.write_all("x"); });
    std::array<char, 1> got{};
    co_await server.read(got);
    co_await writer;
    co_return got[0];
  }) == 'x');
  const int so_far = trips;
  spin_until([&] { return trips > so_far; });
  runtime.shutdown();
}

TEST_CASE("a queue that stays full does not starve the global one") {
  weft::run(
      []() -> task<> {
        int begun = 0;
        co_await weft::with_scope([&](weft::scope& all) {
          for (int i = 0; i < 1000; ++i) {
            all.go([&]() -> task<> {
              ++begun;
              while (begun < 1000) co_await weft::yield();
            });
          }
        });
        CHECK(begun == 1000);
      },
      one_thread);
}

TEST_CASE("a tree that never ends starves nobody") {
  check_nothing_starves_beside([]() -> task<> { co_await fib(80); });
}

TEST_CASE("trees that never end all make progress") {
  struct tree {
    task<> grow(int depth) {
      ++nodes;
      if (depth > 0) co_await when_all(grow(depth - 1), grow(depth - 1));
    }
    int nodes = 0;
  };
  std::array<tree, 16> trees;
  run(with_scope([&](scope& all) -> task<> {
        for (tree& each : trees) all.go(each.grow(60));
        co_await until([&] {
          return std::ranges::all_of(trees, [](const tree& each) { return each.nodes > 10'000; });
        });
        CHECK(dump().find("waits for its children") != std::string::npos);
        all.cancel();
      }),
      one_thread);
}

TEST_CASE("every child begins, although those before it never end") {
  int begun = 0;
  const auto child = [&]() -> task<> {
    ++begun;
    do {
      co_await fib(10);
    } while (begun < scaled(500));
  };
  std::vector<task<>> children;
  for (int i = 0; i < scaled(500); ++i) children.push_back(child());
  run([&] { return when_all(std::move(children)); }, one_thread);
  CHECK(begun == scaled(500));
}

task<> race_under(int depth, scope& all, bool& won) {
  if (depth > 0) co_await when_all(race_under(depth - 1, all, won), fib(80));
  won = std::get<1>(co_await when_any(fib(80), sleep(1ms))).has_value();
  all.cancel();
}

TEST_CASE("the time limit of a when_any begins, however deep it lies in an endless tree") {
  bool won = false;
  run(with_scope([&](scope& all) { all.go(race_under(60, all, won)); }), one_thread);
  CHECK(won);
}

TEST_CASE("a tree stays depth first across the calls of an event loop") {
  int begun = 0;
  const std::function<task<>(int)> descend = [&](int depth) -> task<> {
    const auto sibling = [&begun, depth]() -> task<> {
      // The few that are oldest may be overdue.
      begun += depth < 999'950 ? 1 : 0;
      co_return;
    };
    if (depth > 0) co_await when_all(descend(depth - 1), sibling());
  };
  runtime driven(one_thread);
  const auto tree = driven.go(descend, 1'000'000);
  for (int calls = 0; calls < 10; ++calls) driven.run_ready();
  REQUIRE_FALSE(tree.done());
  CHECK(begun == 0);
}

}  // namespace
