// The workloads that need only tasks and sockets.
#include <array>
#include <atomic>
#include <chrono>
#include <thread>
#include <vector>

#include "bench/echo.h"
#include "bench/yardstick/workload.h"

namespace {

using bench::million;
using std::int64_t;
using weft::task;

task<int64_t> spawn() {
  std::atomic<int64_t> ran = 0;
  for (int64_t i = 0; i < million; ++i) {
    weft::go([&ran]() -> task<> {
      ran.fetch_add(1, std::memory_order_relaxed);
      co_return;
    });
  }
  while (ran < million) co_await weft::yield();
  co_return ran;
}

task<int64_t> skynet(int64_t first, int64_t size) {
  if (size == 1) co_return first;
  std::vector<task<int64_t>> children;
  children.reserve(10);
  for (int64_t i = 0; i < 10; ++i) children.push_back(skynet(first + i * size / 10, size / 10));
  int64_t sum = 0;
  for (const int64_t part : co_await weft::when_all(std::move(children))) sum += part;
  co_return sum;
}

task<int64_t> fib(int64_t n) {
  if (n < 2) co_return n;
  const auto [a, b] = co_await weft::when_all(fib(n - 1), fib(n - 2));
  co_return a + b;
}

task<int64_t> yielding() {
  std::vector<weft::join_handle<int64_t>> all(100);
  for (auto& one : all) {
    one = weft::go([]() -> task<int64_t> {
      int64_t yields = 0;
      for (; yields < 100'000; ++yields) co_await weft::yield();
      co_return yields;
    });
  }
  int64_t total = 0;
  for (auto& one : all) total += co_await one;
  co_return total;
}

// Echo, while ten times a second a G holds its thread for 50 ms without saying so.
task<> echo_beside_stalls(weft::tcp_listener& listener, bool spins) {
  using namespace std::chrono_literals;
  weft::go(listener.serve(bench::echo, bench::any_number));
  for (;;) {
    co_await weft::sleep(100ms);
    weft::go([spins] {
      if (!spins) std::this_thread::sleep_for(50ms);
      for (const auto end = weft::now() + 50ms; spins && weft::now() < end;) {
      }
    });
  }
}

const std::array<bench::workload, 8> listed{{
    {"spawn", spawn},
    {"skynet", +[] { return skynet(0, million); }},
    {"fib", +[] { return fib(30); }},
    {"yield", yielding},
    {"echo", +[](weft::tcp_listener& on) { return on.serve(bench::echo, bench::any_number); }},
    {"echo_readable",
     +[](weft::tcp_listener& on) {
       return on.serve(bench::echo_when_readable, bench::any_number);
     }},
    {"latency_sleep", +[](weft::tcp_listener& on) { return echo_beside_stalls(on, false); }},
    {"latency_spin", +[](weft::tcp_listener& on) { return echo_beside_stalls(on, true); }},
}};

}  // namespace
