// pin_thread().
#include <doctest/doctest.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <latch>
#include <optional>
#include <system_error>

#include <weft/test/support/runtime.h>
#include <weft/test/support/tcp.h>
#include <weft/weft.h>

namespace {

using namespace std::chrono_literals;
using namespace weft;
using namespace weft::test;

task<> wait_in_every_way(pid_t own) {
  const channel<int> numbers;
  connection link = co_await connected_pair();
  for (int i = 0; i < 20; ++i) {
    co_await sleep(10us);
    CHECK(gettid() == own);
    co_await yield();
    CHECK(gettid() == own);
    go([numbers]() -> task<> { co_await numbers.send(1); });
    CHECK(co_await numbers.recv() == 1);
    CHECK(gettid() == own);
    co_await link.near.write_all("x");
    CHECK(co_await read_text(link.far, 1) == "x");
    CHECK(gettid() == own);
    CHECK_FALSE(co_await attempt(timeout(50us, numbers.recv())));
    CHECK(gettid() == own);
    CHECK(co_await fib(5) == 5);
    CHECK(gettid() == own);
    CHECK(co_await blocking([] { return gettid(); }) == own);
  }
}

TEST_CASE("a pinned task or fiber stays on its thread, and no other G runs there") {
  for (const unsigned procs : {1U, 3U}) {
    std::atomic<pid_t> taken = 0;
    std::atomic<int> intrusions = 0;
    const auto pinned_task = [&]() -> task<> {
      const auto pinned = pin_thread();
      taken = gettid();
      co_await wait_in_every_way(taken);
      taken = 0;
    };
    run(with_scope([&](scope& all) -> task<> {
          for (int i = 0; i < 4; ++i) {
            all.go([&]() -> task<> {
              for (;; co_await sleep(20us)) intrusions += gettid() == taken ? 1 : 0;
            });
          }
          co_await go(pinned_task);
          co_await go_fiber([&] { wait(pinned_task()); });
          all.cancel();
        }),
        {.procs = procs});
    CHECK(intrusions == 0);
  }
}

TEST_CASE("guards nest, and the thread serves other Gs again after the last") {
  run(
      []() -> task<> {
        const pid_t own = gettid();
        std::optional outer(pin_thread());
        {
          const auto inner = pin_thread();
        }
        co_await sleep(1ms);
        CHECK(gettid() == own);
        outer.reset();
        co_await yield();
        // Only two threads can be had, so one of these runs on that one.
        std::atomic<int> arrived = 0;
        const auto meet = [&] {
          ++arrived;
          spin_until([&] { return arrived == 2; });
          return gettid();
        };
        const auto [first, second] = co_await when_all(go(meet), go(meet));
        CHECK((first == own || second == own));
      },
      {.procs = 1, .max_threads = 2, .on_stall = [](const stall& /*found*/) {}});
}

TEST_CASE("a pinned G is cancelled at the end of the runtime, and unwinds on its thread") {
  std::atomic<pid_t> own = 0;
  pid_t unwound_on = 0;
  run(
      [&]() -> task<> {
        go([&]() -> task<> {
          const auto pinned = pin_thread();
          own = gettid();
          try {
            co_await forever();
          } catch (const cancelled&) {
            unwound_on = gettid();
          }
        });
        co_await until([&] { return own != 0 && dump().find("waits for") != std::string::npos; });
        CHECK(gettid() != own);
      },
      {.procs = 1});
  CHECK(unwound_on == own);
}

TEST_CASE("a guard may outlive its G") {
  run([]() -> task<> {
    const thread_pin left = co_await go([] { return pin_thread(); });
    CHECK(co_await fib(10) == 55);
  });
}

TEST_CASE("no thread inherits from a pinned one") {
  run(
      []() -> task<> {
        const auto pinned = pin_thread();
        sigset_t one;
        sigemptyset(&one);
        sigaddset(&one, SIGURG);
        pthread_sigmask(SIG_BLOCK, &one, nullptr);
        CHECK_FALSE(co_await go([] {
          sigset_t blocked;
          pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
          return sigismember(&blocked, SIGURG) == 1;
        }));
        pthread_sigmask(SIG_UNBLOCK, &one, nullptr);
      },
      steady(1));
}

TEST_CASE("pinning is refused while blocking calls have every other thread") {
  std::latch release(1);
  run(with_scope([&](scope& calls) -> task<> {
        for (int i = 0; i < 3; ++i) calls.go(blocking([&] { release.wait(); }));
        co_await until([] { return stats().blocking_in_place + stats().blocking_on_spare == 3; });
        CHECK_THROWS_AS((void)pin_thread(), std::system_error);
        release.count_down();
      }),
      {.procs = 1, .max_threads = 4});
}

TEST_CASE("pinning is refused if it would leave a P no thread, and does nothing with only one") {
  CHECK_THROWS_WITH_AS(run([] { (void)pin_thread(); }, {.procs = 2, .max_threads = 2}),
                       doctest::Contains("max_threads"), std::system_error);
  const auto outside = pin_thread();
  CHECK(run(
            []() -> task<long> {
              const auto pinned = pin_thread();
              co_return co_await fib(10);
            },
            one_thread) == 55);
}

}  // namespace
