// Starting and joining Gs, errors, cancellation, time and blocking calls.
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "bench/cases/case.h"

namespace everyday {
namespace {

[[gnu::noinline]] task successor(int64_t value) { co_return value + 1; }

task await_task(int64_t count) {
  int64_t value = 0;
  for (int64_t i = 0; i < count; ++i) value = co_await successor(value);
  co_return value;
}

task join_task(int64_t count) {
  int64_t value = 0;
  for (int64_t i = 0; i < count; ++i) value = co_await weft::go(successor, value);
  co_return value;
}

plain join_fiber(int64_t count) {
  int64_t value = 0;
  for (int64_t i = 0; i < count; ++i)
    value = co_await runtime().go_fiber([value] { return value + 1; });
  co_return value;
}

task fibers_in_bursts(int64_t count) {
  int64_t passed = 0;
  std::vector<weft::join_handle<int64_t>> all(1000);
  for (int64_t i = 0; i < count / 1000; ++i) {
    weft::wait_group arrived(1000);
    for (auto& one : all) {
      one = weft::go_fiber([&arrived] {
        arrived.done();
        weft::wait(arrived.wait());
        return int64_t{1};
      });
    }
    for (auto& one : all) passed += co_await one;
  }
  co_return passed;
}

task one_after_a_wait() {
  co_await weft::yield();
  co_return 1;
}

template <form F>
F all_of_three(int64_t count) {
  int64_t sum = 0;
  for (int64_t i = 0; i < count; ++i) {
    const auto [a, b, c] =
        co_await weft::when_all(one_after_a_wait(), one_after_a_wait(), one_after_a_wait());
    sum += a + b + c;
  }
  co_return sum;
}

// Waits, `depth` tasks down, until it is cancelled.
task wait_for_ever(int depth, weft::event& never) {
  if (depth > 1) co_return 1 + co_await wait_for_ever(depth - 1, never);
  co_await never.wait();
  co_return 1;
}

template <form F>
F any_of_two(int64_t count) {
  weft::event never;
  int64_t sum = 0;
  for (int64_t i = 0; i < count; ++i) {
    const auto [loser, winner] =
        co_await weft::when_any(wait_for_ever(1, never), one_after_a_wait());
    sum += winner.value_or(0) + loser.value_or(0);
  }
  co_return sum;
}

task scope_of_hundred(int64_t count) {
  std::atomic<int64_t> ran = 0;
  for (int64_t i = 0; i < count / 100; ++i) {
    co_await weft::with_scope([&](weft::scope& children) -> weft::task<> {
      for (int j = 0; j < 100; ++j)
        children.go([&]() -> weft::task<> { ran += co_await one_after_a_wait(); });
      co_return;
    });
  }
  co_return ran;
}

task cancel_thousand(int64_t count) {
  struct counted_end {
    ~counted_end() { ++ended; }
    std::atomic<int64_t>& ended;
  };
  std::atomic<int64_t> ended = 0;
  weft::event never;
  for (int64_t i = 0; i < count / 1000; ++i) {
    weft::wait_group arrived(1000);
    co_await weft::with_scope([&](weft::scope& children) -> weft::task<> {
      for (int j = 0; j < 1000; ++j) {
        children.go([&]() -> weft::task<> {
          const counted_end counted{ended};
          arrived.done();
          co_await never.wait();
        });
      }
      co_await arrived.wait();
      children.cancel();
    });
  }
  co_return ended;
}

task fail_below(int depth, int64_t id) {
  if (depth == 1) throw std::runtime_error("no record " + std::to_string(id));
  co_return 1 + co_await fail_below(depth - 1, id);
}

task catch_errors(int64_t count) {
  int64_t caught = 0;
  for (int64_t i = 0; i < count; ++i) {
    try {
      co_await fail_below(3, i);
    } catch (const std::runtime_error&) {
      ++caught;
    }
  }
  co_return caught;
}

task error_in_group(int64_t count) {
  weft::event never;
  int64_t failed = 0;
  for (int64_t i = 0; i < count; ++i) {
    failed += !co_await weft::attempt(
        weft::when_all(wait_for_ever(1, never), wait_for_ever(1, never), fail_below(1, i)));
  }
  co_return failed;
}

weft::task_local<int64_t> request_number(0);

task read_local(int64_t count) {
  request_number.set(1);
  int64_t sum = 0;
  for (int64_t i = 0; i < count; ++i) sum += request_number.get();
  co_return sum;
}

task inherit_local(int64_t count) {
  int64_t sum = 0;
  for (int64_t i = 0; i < count; ++i) {
    request_number.set(i);
    sum += co_await weft::go([]() -> task { co_return request_number.get(); });
  }
  co_return sum;
}

template <form F>
F sleep_alone(int64_t count) {
  int64_t slept = 0;
  for (; slept < count; ++slept) co_await weft::sleep(1ms);
  co_return slept;
}

task sleep_in_crowd(int64_t count) {
  return sum_of(1000, [count] { return sleep_alone<task>(count / 1000); });
}

task tick_in_crowd(int64_t count) {
  return sum_of(1000, [count]() -> task {
    weft::ticker every(1ms);
    int64_t ticks = 0;
    for (; ticks < count / 1000; ++ticks) co_await every;
    co_return ticks;
  });
}

task timeouts_that_fire(int64_t count) {
  return sum_of(1000, [count]() -> task {
    weft::event never;
    int64_t fired = 0;
    for (int64_t i = 0; i < count / 1000; ++i) {
      try {
        co_await weft::timeout(1ms, wait_for_ever(3, never));
      } catch (const weft::timed_out&) {
        ++fired;
      }
    }
    co_return fired;
  });
}

task timeouts_around_ready_work(int64_t count) {
  int64_t value = 0;
  for (int64_t i = 0; i < count; ++i) value = co_await weft::timeout(1min, successor(value));
  co_return value;
}

template <form F>
F short_calls(int64_t count) {
  int64_t done = 0;
  for (int64_t i = 0; i < count; ++i)
    done += co_await weft::blocking([] { return syscall(SYS_getppid) >= 0; });
  co_return done;
}

task short_calls_beside_listener(int64_t count) {
  auto listener = weft::tcp_listener::bind("127.0.0.1:0");
  auto accepting = weft::go([&]() -> weft::task<> { (void)co_await listener.accept(); });
  co_await weft::sleep(1ms);
  restart_clock();
  const int64_t done = co_await short_calls<task>(count);
  listener.close();
  (void)co_await weft::attempt(accepting);
  co_return done;
}

task long_calls(int64_t count) {
  return sum_of(20, [count]() -> task {
    int64_t done = 0;
    for (; done < count / 20; ++done)
      co_await weft::blocking([] { std::this_thread::sleep_for(1ms); });
    co_return done;
  });
}

const auto task_cases = std::to_array<timed_case>({
    {"call", await_task},
    {"go_join", join_task, join_fiber},
    {"fiber_burst", fibers_in_bursts},
    {"when_all", all_of_three<task>, all_of_three<plain>},
    {"when_any", any_of_two<task>, any_of_two<plain>},
    {"scope", scope_of_hundred},
    {"cancel", cancel_thousand},
    {"error/caught", catch_errors},
    {"error/in_group", error_in_group},
    {"task_local/get", read_local},
    {"task_local/inherit", inherit_local},
    {"sleep/alone", sleep_alone<task>, sleep_alone<plain>},
    {"sleep/crowd", sleep_in_crowd},
    {"ticker", tick_in_crowd},
    {"timeout_fires", timeouts_that_fire},
    {"timeout_unused/ready", timeouts_around_ready_work},
    {"blocking_short/alone", short_calls<task>, short_calls<plain>},
    {"blocking_short/listener", short_calls_beside_listener},
    {"blocking_long", long_calls},
});

}  // namespace
}  // namespace everyday
