// What the scheduler does about Gs that block or compute, and what it costs while idle.
// usage: stalls idle | pause | crowd | dump | compute [GS [MILLISECONDS]]
#include <sys/socket.h>
#include <weft/weft.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <concepts>
#include <cstdio>
#include <ctime>
#include <string>
#include <thread>
#include <vector>

#include "bench/echo.h"

namespace {

using namespace std::chrono_literals;
using milliseconds = std::chrono::duration<double, std::milli>;
using weft::task;

milliseconds cpu_time(clockid_t whose) {
  timespec spent{};
  clock_gettime(whose, &spent);
  return std::chrono::seconds(spent.tv_sec) + std::chrono::nanoseconds(spent.tv_nsec);
}

void idle() {
  weft::runtime runtime;
  auto listener = weft::tcp_listener::bind("127.0.0.1:0");
  runtime.go(listener.serve(bench::echo));
  runtime.go(weft::sleep(1h));
  const auto client = runtime.run(weft::tcp_stream::connect(listener.local_address()));
  const milliseconds before = cpu_time(CLOCK_PROCESS_CPUTIME_ID);
  std::this_thread::sleep_for(3s);
  std::printf("idle, with a listener, a connection and a timer: %.4f%% of a core\n",
              100 * ((cpu_time(CLOCK_PROCESS_CPUTIME_ID) - before) / 3s));
}

void stay_stuck(bool spins, const std::atomic<bool>& released) {
  while (!released)
    if (!spins) std::this_thread::sleep_for(50ms);
}

// On one P, the longest that a timer and a round trip take while one more G is stuck for a second.
void pause_with(bool spins, unsigned stuck_already) {
  std::atomic<bool> released = false;
  std::atomic<bool> measuring = false;
  milliseconds timer{};
  milliseconds socket{};
  auto listener = weft::tcp_listener::bind("127.0.0.1:0");
  weft::runtime runtime({.procs = 1});
  runtime.go(listener.serve(bench::echo));
  auto client = runtime.run(weft::tcp_stream::connect(listener.local_address()));
  auto ticking = runtime.go([&]() -> task<> {
    while (!released) {
      const bool counts = measuring;
      const weft::time_point due = weft::now() + 1ms;
      co_await weft::sleep(due);
      if (counts) timer = std::max<milliseconds>(timer, weft::now() - due);
    }
  });
  for (unsigned i = 0; i < stuck_already; ++i) runtime.go(stay_stuck, spins, std::cref(released));
  while (runtime.stats().handoffs < stuck_already) std::this_thread::sleep_for(10ms);
  measuring = true;
  std::this_thread::sleep_for(50ms);

  runtime.go(stay_stuck, spins, std::cref(released));
  for (const auto end = weft::now() + 1s; weft::now() < end; std::this_thread::sleep_for(1ms)) {
    std::array<char, 1> byte{};
    const weft::time_point sent = weft::now();
    weft::wait(client.write_all(byte));
    weft::wait(client.read(byte));
    socket = std::max<milliseconds>(socket, weft::now() - sent);
  }
  released = true;
  weft::wait(ticking);
  std::printf("%s, %2u stuck already: timer %.1f ms late, round trip %.1f ms\n",
              spins ? "spinning" : "sleeping", stuck_already, timer.count(), socket.count());
}

// How late a 1 ms sleep ends: the first time, and at worst in the second that follows `until`.
task<> time_sleeps(const char* beside, std::predicate auto until) {
  const auto late = []() -> task<milliseconds> {
    const weft::time_point due = weft::now() + 1ms;
    co_await weft::sleep(due);
    co_return weft::now() - due;
  };
  const milliseconds first = co_await late();
  while (!until()) co_await weft::sleep(1ms);
  milliseconds worst{};
  for (const auto end = weft::now() + 1s; weft::now() < end;)
    worst = std::max(worst, co_await late());
  std::printf("%s: a timer is %.1f ms late, and then at most %.1f ms; %zu threads\n", beside,
              first.count(), worst.count(), weft::stats().threads);
}

// On one P, Gs that all get stuck at once.
void crowd(const char* name, bool spins, int count) {
  std::atomic<bool> released = false;
  weft::run(
      [&]() -> task<> {
        for (int i = 0; i < count; ++i) weft::go(stay_stuck, spins, std::cref(released));
        co_await time_sleeps(name, [] { return weft::stats().global_queue == 0; });
        released = true;
      },
      {.procs = 1});
}

void dump_beside_timer() {
  const weft::event never;
  weft::runtime runtime({.procs = 1});
  for (int i = 0; i < 100'000; ++i) runtime.go([&]() -> task<> { co_await never.wait(); });
  runtime.run(weft::sleep(100ms));
  runtime.go([]() -> task<> {
    co_await weft::sleep(100ms);
    (void)weft::dump();
  });
  runtime.run(time_sleeps("a dump of 100,000 Gs", [] { return true; }));
}

void compute(int count, milliseconds each) {
  const auto burn = [each] {
    for (const auto end = cpu_time(CLOCK_THREAD_CPUTIME_ID) + each;
         cpu_time(CLOCK_THREAD_CPUTIME_ID) < end;) {
    }
  };
  weft::runtime runtime;
  const weft::time_point start = weft::now();
  runtime.run(weft::with_scope([&](weft::scope& all) {
    for (int i = 0; i < count; ++i) all.go(burn);
  }));
  const weft::time_point between = weft::now();
  {
    std::atomic<int> left = count;
    std::vector<std::jthread> pool(runtime.procs());
    for (std::jthread& worker : pool) {
      worker = std::jthread([&] {
        while (left-- > 0) burn();
      });
    }
  }
  const milliseconds ours = between - start;
  const milliseconds pools = weft::now() - between;
  std::printf("%d Gs of %.0f ms: %.1f s, %.3f of a thread pool's time, %lu threads started\n",
              count, each.count(), ours / 1s, ours / pools, runtime.stats().threads_started);
}

}  // namespace

int main(int argc, char** argv) {
  const std::string what = argc > 1 ? argv[1] : "";
  if (what == "idle") {
    idle();
  } else if (what == "pause") {
    for (const bool spins : {false, true})
      for (const unsigned already : {0U, 12U}) pause_with(spins, already);
  } else if (what == "crowd") {
    crowd("1 blocker", false, 1);
    crowd("200 blockers", false, 200);
    crowd("200 spinners", true, 200);
    crowd("10,000 spinners", true, 10'000);
  } else if (what == "dump") {
    dump_beside_timer();
  } else if (what == "compute") {
    compute(argc > 2 ? std::stoi(argv[2]) : 10'000,
            milliseconds(argc > 3 ? std::stod(argv[3]) : 50));
  } else {
    std::fputs("usage: stalls idle | pause | crowd | dump | compute [GS [MILLISECONDS]]\n", stderr);
    return 2;
  }
}
