// Blocking calls, and the threads behind them.
#include <doctest/doctest.h>
#include <pthread.h>
#include <unistd.h>

#include <latch>
#include <stdexcept>
#include <thread>

#include <weft/core/task/attempt.h>
#include <weft/sched/cancel/scope.h>
#include <weft/sched/cancel/timeout.h>
#include <weft/sched/executor/blocking.h>
#include <weft/sched/executor/go.h>
#include <weft/sched/fiber/wait.h>
#include <weft/test/support/runtime.h>

namespace {

using namespace std::chrono_literals;
using namespace weft;
using namespace weft::test;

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

TEST_CASE("a call that loses its P sends those like it to spare threads before it has ended") {
  run(
      []() -> task<> {
        const auto ticking = go(sleep(1h));
        std::latch all_in(8);
        co_await with_scope([&](scope& callers) -> task<> {
          for (int i = 0; i < 8; ++i) callers.go(blocking([&] { all_in.arrive_and_wait(); }));
          co_return;
        });
        CHECK(stats().blocking_in_place == 1);
        CHECK(stats().blocking_on_spare == 7);
      },
      steady(1));
}

TEST_CASE("a call loses its P also after many short ones from the same place") {
  run(
      []() -> task<> {
        std::latch other_ran(1);
        for (int i = 0; i <= 1000; ++i) {
          if (i == 1000) go([&] { other_ran.count_down(); });
          co_await blocking([&] {
            if (i == 1000) other_ran.wait();
          });
        }
        CHECK(other_ran.try_wait());
      },
      steady(1));
}

TEST_CASE("calls that have been long go to a spare thread, and the P stays where it is") {
  run(
      []() -> task<> {
        const auto ticking = go(sleep(1h));
        const auto long_call = [] {
          std::this_thread::sleep_for(1ms);
          return gettid();
        };
        co_await blocking(long_call);
        co_await until([] { return stats().timers == 1; });
        const pid_t own = gettid();
        CHECK(co_await blocking(long_call) != own);
        CHECK(stats().blocking_on_spare == 1);
      },
      steady(1));
}

}  // namespace
