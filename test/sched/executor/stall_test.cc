// Gs that block or compute without saying so.
#include <doctest/doctest.h>

#include <array>
#include <latch>
#include <mutex>
#include <thread>
#include <vector>

#include <weft/core/task/attempt.h>
#include <weft/sched/cancel/scope.h>
#include <weft/sched/cancel/timeout.h>
#include <weft/sched/channel/channel.h>
#include <weft/sched/executor/blocking.h>
#include <weft/sched/executor/go.h>
#include <weft/sched/fiber/wait.h>
#include <weft/test/support/runtime.h>

namespace {

using namespace std::chrono_literals;
using namespace weft;
using namespace weft::test;

TEST_CASE("a G that blocks or spins unannounced loses its P, is reported, and carries on") {
  for (const bool spins : {false, true}) {
    std::mutex mutex;
    std::vector<weft::stall> stalls;
    std::latch release(1);
    unsigned line = 0;
    auto stuck = [&]() -> task<int> {
      if (!spins) release.wait();
      while (!release.try_wait()) {
      }
      co_await weft::sleep(1us);
      co_return 1;
    };
    weft::run(
        [&]() -> task<> {
          line = __LINE__ + 1;
          auto handle = go(stuck);
          co_await weft::sleep(1ms);
          co_await until([&] {
            const std::lock_guard held(mutex);
            return !stalls.empty();
          });
          release.count_down();
          CHECK(co_await handle == 1);
        },
        {.procs = 1, .on_stall = [&](const weft::stall& found) {
           const std::lock_guard held(mutex);
           if (found.started_at.line() == line) stalls.push_back(found);
         }});
    REQUIRE_FALSE(stalls.empty());
    CHECK(stalls[0].handed_off);
    CHECK(stalls[0].length >= 10ms);
    if (spins) CHECK(stalls[0].computing);
    CHECK(std::string_view(stalls[0].started_at.file_name()).ends_with("stall_test.cc"));
  }
}

TEST_CASE("a stuck G keeps its P while nothing else waits") {
  weft::run(
      [] {
        std::this_thread::sleep_for(20ms);
        CHECK(weft::stats().handoffs == 0);
      },
      {.procs = 1, .stall_limit = 1ms});
}

TEST_CASE("a G that wakes another and then spins does not keep it from running") {
  for (const weft::options& settings : {steady(2), weft::options{.procs = 1}}) {
    weft::run(
        []() -> task<> {
          std::atomic<bool> woken_ran = false;
          auto sleeper = go([&]() -> task<> {
            try {
              co_await forever();
            } catch (const weft::cancelled&) {
              woken_ran = true;
            }
          });
          co_await until([] { return weft::stats().timers == 1; });
          sleeper.cancel();
          spin_until([&] { return woken_ran.load(); });
          co_await sleeper;
          CHECK(woken_ran);
        },
        settings);
  }
}

TEST_CASE("Gs on one P that contend for a std::mutex make progress") {
  std::mutex mutex;
  std::latch others_ran(1);
  int entered = 0;
  weft::run(weft::with_scope([&](weft::scope& all) {
              for (int i = 0; i < 4; ++i) {
                all.go([&] {
                  const std::lock_guard held(mutex);
                  others_ran.wait();
                  ++entered;
                });
              }
              all.go([&] { others_ran.count_down(); });
            }),
            {.procs = 1, .stall_limit = 1ms});
  CHECK(entered == 4);
}

TEST_CASE("a blocked G whose P can get no other thread is reported") {
  std::latch reported(1);
  weft::run(
      [&] {
        go([] {});
        reported.wait();
        CHECK(weft::stats().handoffs == 0);
      },
      {.procs = 1, .max_threads = 1, .on_stall = [&](const weft::stall& found) {
         CHECK_FALSE(found.handed_off);
         if (!reported.try_wait()) reported.count_down();
       }});
}

TEST_CASE("a G that keeps starting others counts as computing") {
  // A sanitizer blocks threads on locks of its own.
  if (sanitized) return;
  constexpr int rounds = 200;
  int blocked = 0;
  for (int round = 0; round < rounds; ++round) {
    std::atomic<bool> reported = false;
    const auto count = [&](const weft::stall& found) {
      if (!reported.exchange(true) && !found.computing) ++blocked;
    };
    weft::run(
        [&] {
          while (!reported) go([] {});
        },
        {.procs = 1, .stall_limit = 1ms, .max_computing = 0, .on_stall = count});
  }
  // Now and then it does block, as in a page fault.
  CHECK(blocked < rounds / 20);
}

TEST_CASE("behind one stall, further blockers lose the P without each waiting for the limit") {
  constexpr int count = 1000;  // one limit for each would take longer than a test may
  std::latch release(1);
  std::atomic<int> blocked = 0;
  run(with_scope([&](scope& all) -> task<> {
        for (int i = 0; i < scaled(count); ++i) {
          all.go([&] {
            ++blocked;
            release.wait();
          });
        }
        co_await until([&] { return blocked == scaled(count); });
        CHECK(stats().handoffs >= scaled(count));
        release.count_down();
      }),
      {.procs = 1, .stall_limit = sanitized ? 1500ms : 150ms});
}

TEST_CASE("an idle P fires the timers of a busy one") {
  run(
      []() -> task<> {
        std::atomic<bool> woke = false;
        // Both children begin on this P while the other is kept busy.
        std::atomic<int> stage = 0;
        auto other = go([&] {
          stage = 1;
          spin_until([&] { return stage == 2; });
        });
        spin_until([&] { return stage == 1; });
        const auto sleeper = [&]() -> task<> {
          co_await sleep(5ms);
          woke = true;
        };
        const auto spinner = [&]() -> task<> {
          stage = 2;
          spin_until([&] { return woke.load(); });
          co_return;
        };
        co_await when_all(sleeper(), spinner());
        co_await other;
        CHECK(stats().handoffs == 0);
      },
      steady(2));
}

TEST_CASE("past max_computing, spinners wait while brief Gs are served, and then all run") {
  std::atomic<bool> stop = false;
  std::atomic<int> begun = 0;
  runtime crowded({.procs = 1, .max_computing = 2});
  crowded.run([&]() -> task<> {
    for (int i = 0; i < 2000; ++i) {
      go([&] {
        ++begun;
        // Relaxed, since a sanitizer may block a thread in any other load.
        while (!stop.load(std::memory_order_relaxed)) {
        }
      });
    }
    co_await until([] { return stats().deferred > 1900; });
    for (int i = 0; i < 10; ++i) {
      co_await sleep(1ms);
      CHECK(co_await go(number(i)) == i);
    }
    CHECK(dump().find("ready to begin") != std::string::npos);
    CHECK(stats().threads < 100);
    stop = true;
    co_await until([&] { return begun == 2000; });
  });
}

TEST_CASE("spinners that wait for a G of their own kind get it in the end") {
  std::atomic<int> arrived = 0;
  run(with_scope([&](scope& all) {
        for (int i = 0; i < 4; ++i) {
          all.go([&] {
            ++arrived;
            spin_until([&] { return arrived == 4; });
          });
        }
      }),
      {.procs = 1, .stall_limit = 1ms, .max_computing = 1});
  CHECK(arrived == 4);
}

TEST_CASE("with a max_computing of zero, a computing G keeps its P") {
  std::atomic<bool> refused = false;
  const auto note = [&](const stall& found) {
    if (found.computing && !found.handed_off) refused.store(true, std::memory_order_relaxed);
  };
  run(
      [&] {
        go([] {});
        while (!refused.load(std::memory_order_relaxed)) {
        }
      },
      {.procs = 1, .max_computing = 0, .on_stall = note});
  CHECK(refused);
}

}  // namespace
