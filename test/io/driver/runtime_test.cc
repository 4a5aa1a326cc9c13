// A runtime and the threads around it: shutdown, fork, and another event loop.
#include <doctest/doctest.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <functional>
#include <optional>
#include <set>

#include <weft/core/task/attempt.h>
#include <weft/sched/cancel/scope.h>
#include <weft/sched/executor/blocking.h>
#include <weft/sched/executor/go.h>
#include <weft/sched/fiber/as_fiber.h>
#include <weft/sched/fiber/wait.h>
#include <weft/test/support/child_process.h>
#include <weft/test/support/process.h>
#include <weft/test/support/runtime.h>
#include <weft/test/support/tcp.h>

namespace {

using namespace std::chrono_literals;
using namespace weft;
using namespace weft::test;
using doctest::Contains;

bool succeeds_in_child(const std::function<bool()>& body) {
  const pid_t child = fork();
  if (child == 0) _exit(body() ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

bool names_the_fork(const std::function<void()>& use) {
  try {
    use();
  } catch (const std::logic_error& error) {
    return std::string_view(error.what()).find("fork") != std::string_view::npos;
  }
  return false;
}

TEST_CASE("a runtime refuses a shutdown that would wait for its caller") {
  for (const options& settings : {options{}, one_thread}) {
    runtime own(settings);
    const auto shut_down = [&] {
      CHECK_THROWS_WITH_AS(own.shutdown(), Contains("its own Gs"), std::logic_error);
    };
    own.run(shut_down);
    own.run([&]() -> task<> {
      co_await blocking(shut_down);
      co_await blocking([&] { wait(as_fiber(shut_down)); });
    });
  }
}

TEST_CASE("a runtime destroyed under a wait in its own blocking call says so") {
  const child_outcome child = in_child_process([] {
    std::optional<runtime> own(std::in_place, one_thread);
    own->run([&]() -> task<> { co_await blocking([&] { wait(as_fiber([&] { own.reset(); })); }); });
  });
  CHECK(child.signal == SIGABRT);
  CHECK(child.says("destroyed by one of its own Gs"));
}

TEST_CASE("a child of fork gets an error from the old runtime, and the parent is unharmed") {
  std::optional<runtime> parents(std::in_place);
  connection link = parents->run(connected_pair);
  auto reader = parents->go(read_text(link.far, 1));
  spin_until([&] { return parents->stats().idle_procs == parents->procs(); });
  CHECK(succeeds_in_child([&] {
    const bool refused =
        names_the_fork([&] { parents->go([] {}); }) && names_the_fork([&] { parents->run([] {}); });
    link = {};
    parents.reset();
    return refused && run(round_trip, one_thread) == "hello";
  }));
  wait(link.near.write_all("x"));
  CHECK(wait(reader) == "x");
}

TEST_CASE("a G that forks gets an error at each wait in the child") {
  run([]() -> task<> {
    const pid_t child = fork();
    if (child == 0) {
      const auto slept = co_await attempt(sleep(1ms));
      const auto scoped = co_await attempt(with_scope([](scope& /*unused*/) {}));
      _exit(names_the_fork([&] { slept.value(); }) && names_the_fork([&] { scoped.value(); }) &&
                    names_the_fork([] { go([] {}); })
                ? 0
                : 1);
    }
    int status = -1;
    co_await blocking([&] { waitpid(child, &status, 0); });
    CHECK(status == 0);
  });
}

TEST_CASE("with single_thread everything runs on the caller's thread") {
  std::set<pid_t> threads;
  runtime alone(one_thread);
  alone.run(with_scope([&](scope& all) {
    for (int i = 0; i < 10; ++i) {
      all.go([&]() -> task<> {
        co_await blocking([&] { threads.insert(gettid()); });
        co_await round_trip();
        threads.insert(gettid());
      });
    }
  }));
  CHECK(threads == std::set{gettid()});
  CHECK(alone.stats().threads_started == 0);
}

TEST_CASE("another event loop can drive a single_thread runtime") {
  for (const io_kind kind : {io_kind::uring, io_kind::epoll}) {
    runtime driven({.io = kind, .single_thread = true});
    pollfd watched{driven.descriptor(), POLLIN, 0};
    const auto drive_until = [&](const auto& handle) {
      while (!handle.done())
        if (poll(&watched, 1, -1) == 1) driven.run_ready();
    };
    const auto hog = driven.go([]() -> task<> {
      for (;;) co_await yield();
    });
    drive_until(driven.go(round_trip));
    hog.cancel();
    drive_until(driven.go(sleep(2ms)));

    connection link = driven.run(connected_pair);
    auto reader = driven.go(read_text(link.far, 1));
    while (poll(&watched, 1, 0) == 1) driven.run_ready();
    CHECK(write(link.near.native_handle(), "x", 1) == 1);
    drive_until(reader);

    join_handle<> from_outside;
    std::jthread([&] { from_outside = driven.go([] {}); }).join();
    drive_until(from_outside);
    CHECK(wait(reader) == "x");
  }
  CHECK_THROWS_WITH_AS((void)runtime().descriptor(), Contains("single_thread"), std::logic_error);
}

}  // namespace
