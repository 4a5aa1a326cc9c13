// Where Gs are queued, who takes them, and that none starves.
#include <doctest/doctest.h>
#include <semaphore.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <random>
#include <thread>
#include <vector>

#include <weft/core/task/attempt.h>
#include <weft/io/driver/internal/cpu_count.h>
#include <weft/io/net/tcp_listener.h>
#include <weft/sched/cancel/scope.h>
#include <weft/sched/cancel/timeout.h>
#include <weft/sched/channel/channel.h>
#include <weft/sched/executor/go.h>
#include <weft/sched/executor/internal/child_deque.h>
#include <weft/sched/executor/internal/run_queue.h>
#include <weft/sched/executor/when_all.h>
#include <weft/sched/fiber/wait.h>
#include <weft/sched/time/internal/timer_heap.h>
#include <weft/sched/time/ticker.h>
#include <weft/test/support/io.h>
#include <weft/test/support/runtime.h>

namespace {

using namespace std::chrono_literals;
using namespace weft::test;
using weft::go;
using weft::task;

task<> nothing() { co_return; }

TEST_CASE("a new G goes to its creator's queue, and overflow to the global one") {
  weft::run(
      []() -> task<> {
        int ran = 0;
        const weft::statistics before = weft::stats();
        for (int i = 0; i < 256; ++i) go([&] { ++ran; });
        CHECK(weft::stats().local_queues == std::vector<std::size_t>{256});
        CHECK(weft::stats().overflowed == 0);

        go([&] { ++ran; });
        const weft::statistics full = weft::stats();
        CHECK(full.spawned - before.spawned == 257);
        CHECK(full.overflowed == 129);
        CHECK(full.global_queue == 129);
        CHECK(full.local_queues[0] == 128);

        co_await until([&] { return ran == 257; });
        CHECK(weft::stats().from_global - before.from_global == 129);
        CHECK(weft::stats().finished == 257);
        CHECK(weft::stats().parked > before.parked);
      },
      one_thread);
}

TEST_CASE("an M takes from its own queue before the global one") {
  weft::runtime runtime(one_thread);
  std::string order;
  runtime.run([&]() -> task<> {
    std::jthread([&] { runtime.go([&] { order += "global "; }); }).join();
    go([&] { order += "local "; });
    co_await until([&] { return order.size() > 7; });
  });
  CHECK(order == "local global ");
}

TEST_CASE("an idle P steals from the queue and the forks of a busy one") {
  weft::run(
      []() -> task<> {
        std::atomic<int> ran = 0;
        for (int i = 0; i < 100; ++i) go([&] { ++ran; });
        spin_until([&] { return ran == 100; });
        CHECK(weft::stats().stolen >= 100);

        auto meet = [&]() -> task<> {
          ++ran;
          spin_until([&] { return ran == 102; });
          co_return;
        };
        co_await weft::when_all(meet(), meet());
        CHECK(weft::stats().stolen >= 101);
      },
      steady(2));
}

TEST_CASE("an idle runtime's threads sleep until there is work") {
  weft::runtime runtime(steady(4));
  runtime.run([] { return weft::when_all(weft::sleep(1ms), weft::sleep(2ms)); });
  spin_until([&] { return runtime.stats().idle_procs == 4; });
  const weft::statistics idle = runtime.stats();
  CHECK(idle.thread_sleeps >= idle.threads);
  runtime.run(nothing());
  CHECK(runtime.stats().thread_wakes > idle.thread_wakes);
}

TEST_CASE("work that arrives just as the last M parks always runs") {
  // The sender waits for a varying time, so that its G comes at every step of going to sleep.
  sem_t ran;
  sem_init(&ran, 0, 0);
  for (const unsigned procs : {1U, 2U}) {
    constexpr int rounds = scaled(500'000) / (sanitized ? 2 : 1);
    weft::runtime runtime(steady(procs));
    for (int i = 1; i <= rounds; ++i) {
      runtime.go([&] { sem_post(&ran); });
      for (int tries = 0; (tries < 50 ? sem_trywait(&ran) : sem_wait(&ran)) != 0; ++tries)
        weft::detail::spin(2);
      weft::detail::spin(i % 16 == 0 ? i / 16 % 256 : i % 16);
    }
    CHECK(runtime.stats().thread_sleeps > 0);
    CHECK(runtime.stats().spawned == rounds);
  }
}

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

TEST_CASE("a G that sends and then spins does not keep the receiver from running") {
  for (const weft::options& settings : {steady(2), weft::options{.procs = 1}}) {
    std::atomic<int> got = 0;
    weft::run(
        [&]() -> task<> {
          const weft::channel<int> numbers;
          weft::go([&got, numbers]() -> task<> { got = (co_await numbers.recv()).value(); });
          while (!numbers.try_send(5)) co_await weft::yield();
          spin_until([&] { return got != 0; });
        },
        settings);
    CHECK(got == 5);
  }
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

// Each of `items` must be taken exactly once, by the owner or by one of two thieves.
void check_taken_once(const std::function<void(int*)>& push_and_pop,
                      const std::function<void()>& steal, const std::function<bool()>& empty) {
  std::vector<int> items(scaled(200'000));
  {
    const auto thief = [&](const std::stop_token& stop) {
      while (!stop.stop_requested() || !empty()) steal();
    };
    const std::jthread first(thief);
    const std::jthread second(thief);
    for (int& each : items) push_and_pop(&each);
  }
  CHECK(std::ranges::count(items, 1) == items.size());
}

TEST_CASE("a run queue of four slots gives each item out once") {
  using queue_type = weft::detail::run_queue<int, 4>;
  queue_type queue;
  check_taken_once(
      [&](int* item) {
        while (!queue.push(item))
          if (int* const oldest = queue.pop(true)) ++*oldest;
      },
      [&] {
        std::array<int*, 4> room{};
        for (int* const each : queue.take(room, true)) ++*each;
      },
      [&] { return queue.size() == 0; });
}

TEST_CASE("a fork deque that grows from two slots gives each item out once") {
  weft::detail::child_deque<int, 2> deque;
  std::minstd_rand random(1);
  check_taken_once(
      [&](int* item) {
        deque.push(item);
        for (auto pops = random() % 3; pops > 0; --pops)
          if (int* const newest = deque.pop(true)) ++*newest;
      },
      [&] {
        if (int* const oldest = deque.steal()) ++*oldest;
      },
      [&] { return deque.size() == 0; });
}

TEST_CASE("the number of Ps follows the tightest cgroup quota, or the affinity mask") {
  namespace fs = std::filesystem;
  const scratch_directory scratch;
  const fs::path root = scratch.path();
  const auto write = [&](const std::string& path, const std::string& text) {
    fs::create_directories((root / path).parent_path());
    std::ofstream(root / path) << text;
  };
  const auto cpus = [&](unsigned mask = 64) { return weft::detail::usable_cpus(mask, root); };
  CHECK(cpus() == 64);

  write("proc/self/mountinfo", "30 25 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw\n");
  write("proc/self/cgroup", "0::/pod/box\n");
  write("cg/pod/box/cpu.max", "max 100000\n");
  CHECK(cpus() == 64);
  write("cg/pod/cpu.max", "200000 100000\n");
  CHECK(cpus() == 2);
  CHECK(cpus(1) == 1);
  write("cg/pod/box/cpu.max", "10000 100000\n");
  CHECK(cpus() == 1);

  // Version 1, in a container that sees its own part of the hierarchy.
  write("proc/self/mountinfo",
        "31 25 0:27 /docker/a /set rw - cgroup cgroup rw,cpuset\n"
        "32 25 0:28 /docker/a /v1 rw - cgroup cgroup rw,cpu,cpuacct\n");
  write("proc/self/cgroup", "3:cpuset:/other\n2:cpu,cpuacct:/docker/a/inner\n");
  write("v1/cpu.cfs_quota_us", "-1\n");
  write("v1/cpu.cfs_period_us", "100000\n");
  CHECK(cpus() == 64);
  write("v1/inner/cpu.cfs_quota_us", "150000\n");
  write("v1/inner/cpu.cfs_period_us", "100000\n");
  CHECK(cpus() == 2);
}

}  // namespace
