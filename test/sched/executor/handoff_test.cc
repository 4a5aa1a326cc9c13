// Blocking calls, stuck Gs, and the threads behind them.
#include <doctest/doctest.h>
#include <pthread.h>

#include <latch>
#include <mutex>
#include <semaphore>
#include <stdexcept>
#include <thread>

#include <weft/core/task/attempt.h>
#include <weft/sched/cancel/scope.h>
#include <weft/sched/cancel/timeout.h>
#include <weft/sched/executor/blocking.h>
#include <weft/sched/executor/go.h>
#include <weft/sched/executor/when_all.h>
#include <weft/sched/fiber/wait.h>
#include <weft/test/support/runtime.h>

namespace {

using namespace std::chrono_literals;
using namespace weft::test;
using weft::blocking;
using weft::go;
using weft::task;

TEST_CASE("blocking passes on results and exceptions") {
  for (const weft::options& settings : {weft::options(), one_thread}) {
    weft::run(
        []() -> task<> {
          CHECK(*co_await blocking([] { return std::make_unique<int>(1); }) == 1);
          const auto failed = co_await weft::attempt(blocking([] { throw std::range_error("f"); }));
          CHECK_THROWS_AS(failed.value(), std::range_error);
          CHECK(co_await blocking([] {
                  return std::get<0>(weft::wait(weft::when_all(blocking([] { return 2; }))));
                }) == 2);
        },
        settings);
  }
}

TEST_CASE("a short call wakes no thread, and its M takes its old P back") {
  weft::run(
      []() -> task<> {
        const weft::statistics before = weft::stats();
        for (int i = 0; i < 1000; ++i) co_await blocking([] {});
        const weft::statistics after = weft::stats();
        CHECK(after.thread_wakes == before.thread_wakes);
        CHECK(after.blocking_in_place == 1000);
        CHECK(after.rejoined_own == 1000);
      },
      steady(1));
}

TEST_CASE("the P works on during a call, and a G whose M finds no P goes to the global queue") {
  weft::run(
      []() -> task<> {
        std::latch other_began(1);
        auto other = go([&] {
          other_began.count_down();
          spin_until([] { return weft::stats().global_queue == 1; });
        });
        co_await blocking([&] { other_began.wait(); });
        co_await other;
        CHECK(weft::stats().rejoined_global == 1);
        CHECK(weft::stats().threads_started == 2);

        // The next time, the M that went to sleep is used.
        spin_until([] { return weft::stats().thread_sleeps > 0; });
        std::latch again(1);
        go([&] { again.count_down(); });
        co_await blocking([&] { again.wait(); });
        CHECK(weft::stats().threads_started == 2);
      },
      steady(1));
}

TEST_CASE("an M whose old P is busy takes another that is idle") {
  weft::run(
      []() -> task<> {
        std::atomic<bool> began = false;
        std::atomic<bool> rejoined = false;
        co_await blocking([&] {
          go([&] {
            began = true;
            spin_until([&] { return rejoined.load(); });
          });
          spin_until([&] { return began.load(); });
          weft::set_procs(2);
          spin_until([] { return weft::stats().idle_procs == 1; });
        });
        rejoined = true;
        CHECK(weft::stats().rejoined_other == 1);
        co_await until([] { return weft::stats().finished == 1; });
      },
      steady(1));
}

TEST_CASE("a cancelled caller waits for its call, which may hear of it") {
  const int answer = weft::run([]() -> task<int> {
    std::atomic<bool> began = false;
    auto caller = go(blocking([&](const std::stop_token& stop) {
      began = true;
      spin_until([&] { return stop.stop_requested(); });
      return 3;
    }));
    co_await until([&] { return began.load(); });
    caller.cancel();
    co_return co_await caller;
  });
  CHECK(answer == 3);
}

TEST_CASE("past the thread cap calls queue, and a queued one can be cancelled") {
  std::latch release(1);
  std::atomic<int> running = 0;
  weft::run(
      [&]() -> task<> {
        co_await weft::with_scope([&](weft::scope& callers) -> task<> {
          for (int i = 0; i < 10; ++i) {
            callers.go(blocking([&] {
              ++running;
              release.wait();
            }));
          }
          co_await until([&] { return weft::stats().blocking_queued == 7 && running == 3; });
          const auto dropped =
              co_await weft::attempt(weft::timeout(1ms, blocking([&] { ++running; })));
          CHECK(dropped.error() == std::errc::timed_out);
          CHECK(weft::stats().threads == 4);
          release.count_down();
        });
      },
      {.procs = 1, .stall_limit = 1h, .max_threads = 4});
  CHECK(running == 10);
}

task<> call_at_once(int count, std::atomic<int>& finished) {
  co_await weft::with_scope([&](weft::scope& callers) {
    for (int i = 0; i < count; ++i) {
      callers.go(blocking([&] {
        std::this_thread::sleep_for(200us);
        ++finished;
      }));
    }
  });
}

TEST_CASE("twenty thousand calls at once all finish") {
  std::atomic<int> finished = 0;
  weft::runtime runtime({.procs = 2, .max_threads = 64});
  runtime.run(call_at_once(scaled(20'000), finished));
  CHECK(finished == scaled(20'000));
  CHECK(runtime.stats().threads_started <= 64);
}

TEST_CASE("calls finish when no thread can be created") {
  std::atomic<int> finished = 0;
  weft::runtime runtime({.procs = 2});
  pthread_attr_t usual;
  pthread_attr_t impossible;
  pthread_getattr_default_np(&usual);
  pthread_attr_init(&impossible);
  pthread_attr_setstacksize(&impossible, std::size_t{1} << 60U);
  REQUIRE(pthread_setattr_default_np(&impossible) == 0);
  runtime.run(call_at_once(100, finished));
  pthread_setattr_default_np(&usual);
  pthread_attr_destroy(&usual);
  pthread_attr_destroy(&impossible);
  CHECK(finished == 100);
  CHECK(runtime.stats().threads_started == 1);
}

TEST_CASE("surplus threads retire") {
  weft::runtime runtime({.procs = 1, .thread_idle_time = 1ms});
  std::latch all_in(8);
  runtime.run(weft::with_scope([&](weft::scope& callers) {
    for (int i = 0; i < 8; ++i) callers.go(blocking([&] { all_in.arrive_and_wait(); }));
  }));
  // What they counted stays. The last G is counted only after run() has been told of its end.
  spin_until([&] { return runtime.stats().threads == 1 && runtime.stats().finished == 9; });
  CHECK(runtime.stats().threads_retired >= 7);
  CHECK(runtime.run([] { return 1; }) == 1);
}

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
          co_await until([] { return weft::stats().handoffs > 0; });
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
    CHECK(std::string_view(stalls[0].started_at.file_name()).ends_with("handoff_test.cc"));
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

TEST_CASE("the number of Ps can be changed while Gs run") {
  weft::runtime runtime(steady(1));
  std::atomic<int> arrived = 0;
  runtime.run(weft::with_scope([&](weft::scope& all) {
    CHECK(weft::set_procs(4) == 1);
    for (int i = 0; i < 4; ++i) {
      all.go([&]() -> task<> {
        ++arrived;
        spin_until([&] { return arrived >= 4; });
        // Each sets a timer on its own P, which must still fire once that P is left out.
        weft::set_procs(1);
        co_await weft::sleep(1ms);
      });
    }
  }));
  CHECK(runtime.procs() == 1);

  std::atomic<int> inside = 0;
  std::atomic<bool> overlapped = false;
  runtime.run(weft::with_scope([&](weft::scope& all) {
    for (int i = 0; i < 1000; ++i) {
      all.go([&] {
        if (++inside > 1) overlapped = true;
        std::this_thread::yield();
        --inside;
      });
    }
  }));
  CHECK_FALSE(overlapped);
  CHECK_THROWS_AS(runtime.set_procs(0), std::invalid_argument);
}

}  // namespace
