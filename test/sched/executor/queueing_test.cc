// Where Gs are queued, and which P takes them.
#include <doctest/doctest.h>
#include <semaphore.h>

#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <weft/core/task/attempt.h>
#include <weft/sched/cancel/scope.h>
#include <weft/sched/channel/channel.h>
#include <weft/sched/executor/go.h>
#include <weft/sched/fiber/wait.h>
#include <weft/sched/sync/internal/fence.h>
#include <weft/test/support/runtime.h>

namespace {

using namespace std::chrono_literals;
using namespace weft;
using namespace weft::test;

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
