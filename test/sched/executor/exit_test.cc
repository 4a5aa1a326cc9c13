// exit() from inside a runtime.
#include <doctest/doctest.h>

#include <cstdio>
#include <cstdlib>
#include <functional>

#include <weft/core/greenlet.h>
#include <weft/sched/cancel/shield.h>
#include <weft/sched/executor/blocking.h>
#include <weft/sched/executor/go.h>
#include <weft/sched/fiber/as_fiber.h>
#include <weft/sched/fiber/wait.h>
#include <weft/test/support/child_process.h>
#include <weft/test/support/on_exit.h>
#include <weft/test/support/runtime.h>

namespace {

using namespace std::chrono_literals;
using namespace weft::test;
using weft::task;

constexpr int status = 3;
void quit() { std::exit(status); }  // NOLINT(concurrency-mt-unsafe)

// It ends after the destructors of `body`'s static objects, but before LeakSanitizer's check. On a
// fiber that would not see the thread's own stack, and take all that doctest holds for leaked.
child_outcome until_exit(std::invocable auto body) {
  return in_child_process([&] {
    ::on_exit([](int given, void* /*nothing*/) { _exit(given); }, nullptr);
    body();
  });
}

// Uses weft in its destructor, as a program's own static objects may.
struct service {
  explicit service(const weft::options& settings) : runtime(settings) {}
  ~service() {
    weft::wait(weft::sleep(1us));
    runtime.shutdown();
    std::fputs("the service has gone", stderr);
  }
  weft::runtime runtime;
};

child_outcome run_in_static_runtime(const std::function<task<>()>& body,
                                    const weft::options& settings) {
  return until_exit([&] {
    static service only(settings);
    only.runtime.run(std::ref(body));
  });
}

TEST_CASE("any G or blocking call may exit, also from a runtime that is a static object") {
  const std::function<task<>()> ways[] = {
      []() -> task<> { co_return quit(); },
      []() -> task<> { co_await weft::go_fiber(quit); },
      [] { return weft::as_fiber([] { weft::greenlet(quit).switch_to(); }); },
      []() -> task<> { co_await weft::blocking(quit); },
      []() -> task<> { co_await weft::blocking([] { weft::wait(weft::as_fiber(quit)); }); },
  };
  for (const auto& way : ways) {
    CAPTURE(&way - ways);
    for (const weft::options& settings : {one_thread, weft::options{.procs = 2}}) {
      const child_outcome ended = run_in_static_runtime(way, settings);
      CAPTURE(ended.errors);
      CHECK(ended.exit_code == status);
      CHECK(ended.says("the service has gone"));
      CHECK(until_exit([&] { weft::run(std::ref(way), settings); }).exit_code == status);
    }
  }
}

TEST_CASE("a G may exit while that of another static runtime waits for it") {
  const child_outcome ended = until_exit([] {
    // The first goes last, and gives the main thread time to meet the end of the others.
    static const weft::test::on_exit slowly([] { weft::run(weft::sleep(50ms)); });
    static weft::runtime waiting, exiting;
    waiting.run([]() -> task<> { co_await exiting.go_fiber(quit); });
  });
  CHECK(ended.exit_code == status);
}

TEST_CASE("on_stall may exit") {
  const auto stall = []() -> task<> {
    weft::go(number(1));
    for (;;) pause();
    co_return;
  };
  const weft::options settings{.procs = 1, .on_stall = [](const weft::stall&) { quit(); }};
  CHECK(run_in_static_runtime(stall, settings).exit_code == status);
}

TEST_CASE("exit reports an error that run would have thrown") {
  const auto exit_after_error = []() -> task<> {
    weft::go(fail("unseen"));
    co_await weft::shield(weft::sleep(1ms));
    quit();
  };
  const child_outcome ended = run_in_static_runtime(exit_after_error, one_thread);
  CHECK(ended.exit_code == status);
  CHECK(ended.says("nobody awaited it: unseen"));
}

}  // namespace
