#include <doctest/doctest.h>

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <limits>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include <weft/core/task/attempt.h>
#include <weft/io/sim/doctest.h>
#include <weft/sched/cancel/scope.h>
#include <weft/sched/cancel/timeout.h>
#include <weft/sched/executor/go.h>
#include <weft/sched/time/internal/timer_heap.h>
#include <weft/sched/time/ticker.h>
#include <weft/test/support/runtime.h>

namespace {

using namespace std::chrono_literals;
using namespace weft::test;
using weft::task;
using weft::time_point;

task<bool> times_out(weft::operation auto& awaited) {
  co_return (co_await weft::attempt(weft::timeout(2ms, awaited))).error() == std::errc::timed_out;
}

TEST_CASE("no sleep ends early") {
  std::atomic<int> early = 0;
  weft::run(weft::with_scope([&](weft::scope& all) {
    for (int i = 0; i < 2000; ++i) {
      all.go([&early, length = i * 2us + 1ns]() -> task<> {
        const time_point start = weft::now();
        co_await weft::sleep(length);
        if (std::chrono::steady_clock::now() - start < length) ++early;
      });
    }
  }));
  CHECK(early == 0);
}

// 'S' while the process sleeps, and 'Z' once it has exited.
char state_of(pid_t process) {
  std::string line;
  std::getline(std::ifstream("/proc/" + std::to_string(process) + "/stat"), line);
  return line.at(line.rfind(')') + 2);
}

TEST_CASE("a sleep that ran out while the process was stopped does not go on afterwards") {
  const pid_t child = fork();
  REQUIRE(child >= 0);
  if (child == 0) {
    weft::run(
        []() -> task<> {
          std::raise(SIGSTOP);
          co_await weft::sleep(200ms);
          _exit(0);
        },
        one_thread);
  }
  const auto resume_until_it_rests = [&] {
    kill(child, SIGCONT);
    char state = 0;
    spin_until([&] { return state = state_of(child), state == 'S' || state == 'Z'; });
    return state;
  };
  const auto await_stop = [&] {
    siginfo_t how{};
    waitid(P_PID, child, &how, WSTOPPED | WEXITED | WNOWAIT);
  };
  await_stop();
  resume_until_it_rests();
  kill(child, SIGSTOP);
  await_stop();
  std::this_thread::sleep_for(200ms);
  CHECK(resume_until_it_rests() == 'Z');
  waitpid(child, nullptr, 0);
}

WEFT_SIM_TEST_CASE("sleeps a microsecond apart end in order") {
  std::vector<int> order;
  co_await weft::with_scope([&](weft::scope& all) {
    for (const int micros : {3, 1, 4, 2}) {
      all.go([&order, micros]() -> task<> {
        co_await weft::sleep(micros * 1us);
        order.push_back(micros);
      });
    }
  });
  CHECK(order == std::vector{1, 2, 3, 4});
}

TEST_CASE("zero, negative and maximal durations work") {
  using seconds = std::chrono::duration<double>;
  weft::run([]() -> task<> {
    co_await weft::sleep(0s);
    co_await weft::sleep(std::chrono::hours::min());
    co_await weft::sleep(seconds(-std::numeric_limits<double>::infinity()));
    co_await weft::sleep(time_point::min());
    for (const weft::deadline never :
         {weft::deadline(std::chrono::nanoseconds::max()),
          weft::deadline(std::chrono::hours::max()), weft::deadline(seconds(1e300)),
          weft::deadline(time_point::max() - 1ns)}) {
      auto sleeping = weft::sleep(never);
      CHECK(co_await times_out(sleeping));
      co_await weft::timeout(never, weft::sleep(1us));
    }
  });
  CHECK(weft::duration(seconds(1e-12)).length() == 1ns);
  CHECK_THROWS_AS(weft::duration(seconds(std::numeric_limits<double>::quiet_NaN())),
                  std::logic_error);
}

TEST_CASE("a million timers can be pending, and cancelled") {
  constexpr std::size_t count = scaled(1'000'000) / (sanitized ? 4 : 1);
  weft::run([]() -> task<> {
    co_await weft::with_scope([](weft::scope& all) -> task<> {
      for (std::size_t i = 0; i < count; ++i) all.go(weft::sleep(1h + i * 7919 % count * 1ms));
      while (weft::stats().timers < count) co_await weft::yield();
      co_await weft::sleep(1us);
      all.cancel();
    });
    CHECK(weft::stats().timers == 0);
  });
}

TEST_CASE("the heap fires what is due in order, after any adds, moves and removals") {
  struct probe final : weft::detail::timer {
    void fire() noexcept override {
      fired->push_back(due);
      pending = false;
    }
    std::vector<time_point>* fired = nullptr;
    time_point due;
    bool pending = false;
  };
  std::mt19937 random(7);
  weft::detail::timer_heap heap;
  std::vector<probe> probes(300);
  std::vector<time_point> fired;
  for (int round = 0; round < 200; ++round) {
    for (int step = 0; step < 100; ++step) {
      probe& chosen = probes[random() % probes.size()];
      chosen.fired = &fired;
      if (random() % 4 == 0) {
        REQUIRE(heap.remove(chosen) == std::exchange(chosen.pending, false));
        continue;
      }
      chosen.due = time_point(random() % 1000 * 1ns);
      if (!heap.move(chosen, chosen.due)) heap.add(chosen, chosen.due);
      chosen.pending = true;
    }
    const time_point now(random() % 300 * 1ns);
    std::vector<time_point> expected;
    for (const probe& each : probes)
      if (each.pending && each.due <= now) expected.push_back(each.due);
    std::ranges::sort(expected);
    fired.clear();
    heap.fire_due(now, probes.size());
    REQUIRE((fired == expected));
  }
}

WEFT_SIM_TEST_CASE("a ticker does not drift, and drops the ticks that were missed",
                   .sim = {.seeds = 5}) {
  const time_point start = weft::now();
  weft::ticker every(1s);
  for (int tick = 1; tick <= 5; ++tick) {
    CHECK((co_await every == start + tick * 1s));
    co_await weft::sleep(300ms);
  }
  co_await weft::sleep(10s);
  co_await every;
  CHECK(weft::sim::elapsed() == 15300ms);
  CHECK((co_await every == start + 16s));
  CHECK_THROWS_AS(weft::ticker(0s), std::logic_error);
}

WEFT_SIM_TEST_CASE("a ticker that is reset or stopped gives no stale tick", .sim = {.seeds = 5}) {
  weft::ticker every(1us);
  co_await weft::sleep(10us);
  every.reset(1h);
  CHECK(co_await times_out(every));
  every.reset(1us);
  every.stop();
  CHECK(co_await times_out(every));

  auto waiting = weft::go([&]() -> task<time_point> { co_return co_await every; });
  co_await weft::sleep(1s);
  const time_point restarted = weft::now();
  every.reset(1min);
  CHECK((co_await waiting == restarted + 1min));
}

}  // namespace
