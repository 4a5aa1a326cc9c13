// Prints what an operation costs among 100,000 Gs or timers, and among ten times as many.
//
//   bazel run //bench:scale
#include <weft/weft.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <random>

namespace {

using namespace std::chrono_literals;
using weft::task;
using nanoseconds = std::chrono::duration<double, std::nano>;

// Each gives the cost of one operation among `count` Gs.
using trial = task<nanoseconds> (*)(long count);

// Starts Gs that each call `body` and wait in it, and gives the time for which `measured` then ran.
template <std::invocable Body, std::invocable Measured>
task<nanoseconds> among(long count, Body body, Measured measured) {
  return weft::with_scope([=](weft::scope& all) -> task<nanoseconds> {
    const std::uint64_t parked = weft::stats().parked + static_cast<std::uint64_t>(count);
    for (long i = 0; i < count; ++i) {
      all.go(body);
      if (i % 128 == 0) co_await weft::yield();
    }
    while (weft::stats().parked < parked) co_await weft::yield();
    const weft::time_point start = weft::now();
    co_await measured();
    const nanoseconds took = weft::now() - start;
    all.cancel();
    co_return took;
  });
}

task<nanoseconds> whole_life(long count) {
  weft::event gate;
  weft::wait_group alive(count);
  const weft::time_point start = weft::now();
  const auto pass = [&]() -> task<> {
    co_await gate.wait();
    alive.done();
  };
  co_await among(count, pass, [&] {
    gate.set();
    return alive.wait();
  });
  co_return nanoseconds(weft::now() - start) / count;
}

task<nanoseconds> wake_in_turn(long count) {
  constexpr long messages = 2'000'000;
  const weft::channel<long> work;
  const auto receive = [&]() -> task<> {
    for (;;) co_await work.recv();
  };
  const auto send_all = [&]() -> task<> {
    for (long i = 0; i < messages; ++i) {
      co_await work.send(i);
      co_await weft::yield();
    }
  };
  co_return co_await among(count, receive, send_all) / messages;
}

// Between one hour and two, so that a new timer may belong anywhere among the others.
class lengths {
 public:
  std::chrono::microseconds operator()() { return 1h + std::chrono::microseconds(draw_()); }

 private:
  std::minstd_rand draw_;  // NOLINT(cert-msc*): the same in each run.
};

task<nanoseconds> set_and_clear(long count) {
  constexpr long timeouts = 2'000'000;
  lengths length;
  const auto time_all = [&]() -> task<> {
    for (long i = 0; i < timeouts; ++i) co_await weft::timeout(length(), weft::yield());
  };
  co_return co_await among(count, [&] { return weft::sleep(length()); }, time_all) / timeouts;
}

task<nanoseconds> cancel_sleepers(long count) {
  lengths length;
  const weft::time_point start = weft::now();
  co_await among(count, [&] { return weft::sleep(length()); }, weft::yield);
  co_return nanoseconds(weft::now() - start) / count;
}

void compare(const char* what, trial one) {
  constexpr long few = 100'000;
  constexpr std::size_t runs = 5;
  std::array<std::array<double, runs>, 2> costs{};
  for (std::size_t run = 0; run < runs; ++run) {
    // The Gs share data, and are to stay on one thread however long a step takes.
    const weft::options settings{.procs = 1, .stall_limit = 1h};
    costs[0][run] = weft::run(one(few), settings).count();
    costs[1][run] = weft::run(one(10 * few), settings).count();
  }
  for (auto& each : costs) std::ranges::sort(each);
  const double small = costs[0][runs / 2];
  const double large = costs[1][runs / 2];
  std::printf("%-44s %6.0f ns %6.0f ns  %.2fx\n", what, small, large, large / small);
}

}  // namespace

int main() {
  std::printf("%-44s %9s %9s\n", "among", "100,000", "1,000,000");
  compare("a G starts, waits, is woken and ends", whole_life);
  compare("a message wakes the next of the Gs in turn", wake_in_turn);
  compare("a timeout is set and cleared", set_and_clear);
  compare("a G starts, sleeps, is cancelled and ends", cancel_sleepers);
}
