// signal_set.
#include <doctest/doctest.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <map>
#include <thread>

#include <weft/core/task/attempt.h>
#include <weft/io/process/signal_set.h>
#include <weft/sched/channel/channel.h>
#include <weft/sched/channel/select.h>
#include <weft/sched/executor/go.h>
#include <weft/sched/executor/when_all.h>
#include <weft/sched/fiber/wait.h>
#include <weft/test/support/child_process.h>
#include <weft/test/support/io.h>
#include <weft/test/support/runtime.h>

namespace weft {
namespace {

using namespace std::chrono_literals;
using test::in_a_fiber;

TEST_CASE("a signal reaches every set that has it, whichever thread it hits") {
  in_a_fiber([] {
    signal_set both{SIGUSR1, SIGUSR2};
    signal_set second{SIGUSR2};
    CHECK(wait(select(both.next(), sleep(1ms))).index() == 1);
    auto waiting = go(both.next());
    std::thread([] { pthread_kill(pthread_self(), SIGUSR2); }).join();
    CHECK(wait(waiting) == SIGUSR2);
    kill(getpid(), SIGUSR1);
    CHECK(wait(both.next()) == SIGUSR1);
    CHECK(std::get<0>(try_select(second.next()).value()) == SIGUSR2);
    CHECK(!try_select(second.next()).has_value());

    auto woken = go(attempt(second.next()));
    second.close();
    CHECK(wait(woken).error() == std::errc::bad_file_descriptor);
  });
}

TEST_CASE("each signal is taken once, by the select that it wins") {
  in_a_fiber([] {
    signal_set signals{SIGUSR1};
    channel<int> taken;
    const auto listen = [&]() -> task<> {
      for (;;) {
        const auto got = co_await select(signals.next(), sleep(30us));
        if (got.index() == 0) co_await taken.send(int{std::get<0>(got)});
      }
    };
    const auto send_many = [&]() -> task<> {
      for (int round = 0; round < test::scaled(300); ++round) {
        kill(getpid(), SIGUSR1);
        const auto number = co_await taken.recv();
        CHECK(number == SIGUSR1);
      }
    };
    wait(when_any(listen(), listen(), send_many()));
    CHECK(!try_select(signals.next()).has_value());
  });
}

TEST_CASE("a signal has its old effect after its last set, and in a child of fork") {
  static std::atomic<int> handled = 0;
  std::signal(SIGUSR1, [](int /*number*/) { ++handled; });
  {
    const signal_set outer{SIGUSR1, SIGUSR2};
    signal_set{SIGUSR1}.close();
    raise(SIGUSR1);
    CHECK(handled == 0);
    CHECK(test::in_child_process([] { raise(SIGUSR2); }).signal == SIGUSR2);
  }
  raise(SIGUSR1);
  CHECK(handled == 1);
  std::signal(SIGUSR1, SIG_DFL);

  for (const int bad : {0, -1, 65, 32, SIGKILL, SIGSEGV})
    CHECK_THROWS_AS(signal_set{bad}, std::invalid_argument);
}

TEST_CASE("a flood of one signal loses no other") {
  in_a_fiber([] {
    signal_set signals{SIGUSR1, SIGUSR2, SIGTERM};
    for (const int flood : {SIGUSR1, SIGUSR2})
      for (int i = 0; i < 2000; ++i) raise(flood);
    raise(SIGTERM);
    std::map<int, int> counts;
    while (const auto got = try_select(signals.next())) ++counts[std::get<0>(*got)];
    CHECK(counts[SIGUSR1] >= 200);
    CHECK(counts[SIGUSR2] == 1);
    CHECK(counts[SIGTERM] == 1);
  });
}

TEST_CASE("a signal that the process was started with blocked or ignored is heard") {
  sigset_t blocked;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGUSR1);
  pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
  std::signal(SIGUSR2, SIG_IGN);
  in_a_fiber([] {
    // With no set it stays pending, and the process lives.
    kill(getpid(), SIGUSR1);
    signal_set signals{SIGUSR1, SIGUSR2};
    CHECK(wait(signals.next()) == SIGUSR1);
    for (const int number : {SIGUSR1, SIGUSR2}) {
      kill(getpid(), number);
      CHECK(wait(signals.next()) == number);
    }
  });
  CHECK((std::signal(SIGUSR2, SIG_DFL) == SIG_IGN));
  pthread_sigmask(SIG_UNBLOCK, &blocked, nullptr);
}

}  // namespace
}  // namespace weft
