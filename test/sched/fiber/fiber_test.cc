// <string> comes first on purpose: std::stoi must see the right errno although it precedes weft.
#include <string>

#include <doctest/doctest.h>
#include <execinfo.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cfenv>
#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include <weft/core/context/internal/overflow.h>
#include <weft/core/context/internal/symbols.h>
#include <weft/core/greenlet.h>
#include <weft/io/driver/runtime.h>
#include <weft/io/net/tcp_listener.h>
#include <weft/sched/cancel/scope.h>
#include <weft/sched/cancel/timeout.h>
#include <weft/sched/executor/blocking.h>
#include <weft/sched/executor/go.h>
#include <weft/sched/executor/task_local.h>
#include <weft/sched/executor/when_all.h>
#include <weft/sched/executor/yield.h>
#include <weft/sched/fiber/as_fiber.h>
#include <weft/sched/fiber/wait.h>
#include <weft/sched/sync/wait_group.h>
#include <weft/sched/time/sleep.h>
#include <weft/test/support/child_process.h>
#include <weft/test/support/migration.h>
#include <weft/test/support/on_exit.h>
#include <weft/test/support/process.h>
#include <weft/test/support/runtime.h>
#include <weft/test/support/sanitized.h>
#include <weft/test/support/stackful.h>

namespace {

using namespace std::chrono_literals;
using weft::go_fiber;
using weft::greenlet;
using weft::task;
using weft::wait;
using weft::test::change_threads;
using weft::test::in_fiber;
using weft::test::migrate;
using weft::test::on_exit;
using weft::test::recurse;
using weft::test::to_parent;

task<int> twice(int n) {
  co_await weft::yield();
  co_return 2 * n;
}

TEST_CASE("tasks await fibers, and fibers wait for tasks and for one another") {
  const int answer = weft::run([]() -> task<int> {
    co_return co_await go_fiber(
        [](std::unique_ptr<int> n) {
          auto sibling = go_fiber([] { return wait(twice(10)); });
          const auto [first, second] = wait(weft::when_all(twice(*n), weft::go(twice(5))));
          return first + second + wait(sibling) + wait(weft::blocking([] { return 6; }));
        },
        std::make_unique<int>(3));
  });
  CHECK(answer == 42);
}

TEST_CASE("a fiber's result may be a reference, and a task that it returns is awaited") {
  int shared = 0;
  CHECK(&in_fiber([&]() -> int& { return shared; }) == &shared);
  CHECK(in_fiber([] { return twice(4); }) == 8);
}

TEST_CASE("errors come out of wait, and out of a fiber") {
  CHECK_THROWS_AS(in_fiber([] { wait(weft::timeout(1ms, weft::sleep(1h))); }), weft::timed_out);
  CHECK_THROWS_WITH(in_fiber([] {
                      go_fiber([] { throw std::out_of_range("detached"); });
                      wait(weft::sleep(1h));
                    }),
                    "detached");
}

TEST_CASE("a runtime starts fibers for other threads") {
  weft::runtime runtime({.procs = 1});
  CHECK(wait(runtime.go_fiber([](int n) { return wait(twice(n)); }, 4)) == 8);
}

TEST_CASE("fibers and tasks take turns in one queue") {
  std::string order;
  const auto as_fiber = [&] {
    for (int i = 0; i < 3; ++i, wait(weft::yield())) order += 'f';
  };
  const auto as_task = [&]() -> task<> {
    for (int i = 0; i < 3; ++i, co_await weft::yield()) order += 't';
  };
  weft::run(
      [&]() -> task<> {
        auto first = go_fiber(as_fiber);
        co_await weft::go(as_task);
        co_await first;
      },
      {.single_thread = true});
  CHECK(order == "ftftft");
}

TEST_CASE("fibers are cancelled by their handle, their scope and the end of the runtime") {
  std::atomic<int> unwound = 0;
  const auto sleeper = [&] {
    const on_exit guard([&] { ++unwound; });
    wait(weft::sleep(1h));
  };
  in_fiber([&] {
    auto handle = go_fiber(sleeper);
    handle.cancel();
    CHECK_THROWS_AS(wait(handle), weft::cancelled);
    CHECK_THROWS_WITH(wait(weft::with_scope([&](weft::scope& scope) {
                        scope.go_fiber(sleeper);
                        scope.go_fiber([] { throw std::out_of_range("first"); });
                      })),
                      "first");
    CHECK(unwound == 2);
    go_fiber(sleeper);
  });
  CHECK(unwound == 3);
}

TEST_CASE("a task that a fiber waits for runs on the thread's stack, and cannot wait") {
  in_fiber([] {
    const auto inner = []() -> task<> {
      CHECK(!std::current_exception());
      CHECK(greenlet::current().backtrace().back().function != "weft_context_entry");
      CHECK_THROWS_WITH(wait(weft::yield()), doctest::Contains("co_await"));
      co_return;
    };
    try {
      throw std::out_of_range("the fiber's");
    } catch (...) {
      wait(inner());
    }
  });
}

void rethrow_after_migrating(const std::string& text) {
  try {
    const on_exit while_unwinding([] {
      migrate();
      CHECK(std::uncaught_exceptions() == 1);
    });
    throw std::out_of_range(text);
  } catch (...) {
    migrate();
    CHECK(std::uncaught_exceptions() == 0);
    throw;
  }
}

TEST_CASE("fibers that migrate in catch blocks and destructors keep their own exceptions") {
  in_fiber([] {
    for (int round = 0; round < 5; ++round) {
      auto first = go_fiber(rethrow_after_migrating, "first");
      auto second = go_fiber(rethrow_after_migrating, "second");
      CHECK_THROWS_WITH(wait(first), "first");
      CHECK_THROWS_WITH(wait(second), "second");
    }
  });
}

TEST_CASE("a fiber keeps its rounding mode, and others keep theirs") {
  in_fiber([] {
    std::fesetround(FE_DOWNWARD);
    CHECK(wait(go_fiber(std::fegetround)) == FE_TONEAREST);
    CHECK(wait(weft::go(std::fegetround)) == FE_TONEAREST);
    migrate();
    CHECK(std::fegetround() == FE_DOWNWARD);
  });
  CHECK(std::fegetround() == FE_TONEAREST);
}

// Nothing here but what a user would write, so that the optimiser has every chance.
[[gnu::noinline, gnu::flatten]] std::array<int, 3> errors_around_a_migration() {
  std::array<int, 3> seen{};
  close(-1);
  seen[0] = errno;
  migrate();
  seen[1] = errno;
  if (access("", F_OK) != 0) seen[2] = errno;
  return seen;
}

[[gnu::noinline, gnu::flatten]] long parse_around_a_migration(const std::string& first,
                                                              const std::string& second) {
  const long before = std::stol(first);
  migrate();
  return before + std::stol(second);
}

TEST_CASE("errno is right before and after a migration") {
  CHECK(in_fiber(errors_around_a_migration) == std::array{EBADF, EBADF, ENOENT});
  CHECK_THROWS_AS(in_fiber([] { return parse_around_a_migration("0", std::string(30, '9')); }),
                  std::out_of_range);
}

TEST_CASE("a greenlet in a fiber can wait, and the tree migrates as one") {
  in_fiber([] {
    const greenlet main = greenlet::current();
    const greenlet counter([&] {
      for (int i = 0;; ++i) {
        migrate();
        main.switch_to(wait(twice(i)));
      }
    });
    for (int i = 0; i < 20; ++i) {
      CHECK(counter.switch_to().as<int>() == 2 * i);
      if (i % 2 == 0) migrate();
      CHECK(greenlet::current() == main);
    }
    CHECK_THROWS_AS(wait(go_fiber([&] { counter.switch_to(); })), weft::greenlet_error);
  });
}

task<int> drive_across_threads(const greenlet& source) {
  int sum = source.switch_to().as<int>();
  co_await change_threads();
  sum += source.switch_to().as<int>();
  co_return sum;
}

void count_up() {
  for (int i = 1;; ++i) {
    CHECK_THROWS_WITH(wait(weft::yield()), doctest::Contains("co_await"));
    greenlet::current().parent().switch_to(i);
  }
}

TEST_CASE("a task keeps its greenlets when it migrates, but they cannot wait") {
  const auto own = []() -> task<int> {
    co_return co_await drive_across_threads(greenlet(count_up));
  };
  CHECK(weft::run(own, {.procs = 2}) == 3);
  CHECK(in_fiber([] { return wait(drive_across_threads(greenlet(count_up))); }) == 3);
}

TEST_CASE("the paused greenlets of an ending fiber are unwound, and may wait meanwhile") {
  int seen = 0;
  greenlet survivor;
  in_fiber([&] {
    survivor = greenlet([&] {
      const on_exit guard([&] {
        migrate();
        seen = wait(twice(2));
      });
      to_parent();
    });
    survivor.switch_to();
  });
  CHECK((seen == 4 && survivor.dead()));
}

TEST_CASE("a cancellation reaches the greenlet that waits, and then its parent") {
  bool parent_saw_it = false;
  in_fiber([&] {
    auto handle = go_fiber([&] {
      const on_exit guard([&] { parent_saw_it = std::uncaught_exceptions() == 1; });
      greenlet([] { wait(weft::sleep(1h)); }).switch_to();
    });
    handle.cancel();
    CHECK_THROWS_AS(wait(handle), weft::cancelled);
  });
  CHECK(parent_saw_it);
}

TEST_CASE("a greenlet in a fiber can wait on a socket") {
  auto listener = weft::tcp_listener::bind("127.0.0.1:0");
  const std::string received = in_fiber([&] {
    auto writer = wait(weft::tcp_stream::connect(listener.local_address()));
    const greenlet reader([peer = wait(listener.accept())]() mutable {
      std::array<char, 1> byte{};
      while (wait(peer.read(byte)) != 0) greenlet::current().parent().switch_to(byte[0]);
    });
    go_fiber([writer = std::move(writer)]() mutable { wait(writer.write_all("abc")); });
    std::string text;
    for (auto got = reader.switch_to(); !got.empty(); got = reader.switch_to())
      text += got.as<char>();
    return text;
  });
  CHECK(received == "abc");
}

int nested_fibers(int depth) {
  migrate();
  return depth == 0 ? 0 : 1 + wait(weft::as_fiber(nested_fibers, depth - 1));
}

TEST_CASE("as_fiber gives the awaiting G a stack, and shares its cancellation") {
  weft::task_local<int> shared;
  bool unwound = false;
  const auto sleeper = [&] {
    const on_exit guard([&] { unwound = true; });
    shared.set(7);
    wait(weft::sleep(1h));
  };
  weft::run(
      [&]() -> task<> {
        CHECK(co_await weft::as_fiber(nested_fibers, 3) == 3);
        CHECK_THROWS_AS(co_await weft::timeout(1ms, weft::as_fiber(sleeper)), weft::timed_out);
        CHECK((unwound && shared.get() == 7));
      },
      {.procs = 2});
}

TEST_CASE("a fiber may end while a greenlet waits for the task that switched to it") {
  bool unwound = false;
  in_fiber([&] {
    const auto switches_out = [&](greenlet main) -> task<> {
      const on_exit guard([&] { unwound = true; });
      main.switch_to();
      co_return;
    };
    greenlet([&] { wait(switches_out(greenlet::current().parent())); }).switch_to();
  });
  CHECK(unwound);
}

TEST_CASE("a backtrace in a fiber stops at its entry") {
  const auto frames = in_fiber([] {
    migrate();
    std::array<void*, 64> addresses{};
    const int depth = backtrace(addresses.data(), addresses.size());
    return weft::detail::symbolize(std::span(addresses).first(static_cast<std::size_t>(depth)));
  });
  CHECK(frames.back().function == "weft_context_entry");
}

TEST_CASE("a fiber has the stack that it asks for, and an overflow names it") {
  in_fiber([] {
    CHECK(wait(go_fiber(weft::stack_options{.stack_size = 4 << 20}, recurse<(32 << 10)>, 100)) ==
          100);
    CHECK(wait(weft::as_fiber({.stack_size = 4 << 20}, recurse<(32 << 10)>, 100)) == 100);
    CHECK_THROWS_AS(go_fiber(weft::stack_options{.stack_size = 0}, [] {}), std::invalid_argument);
  });
  const auto outcome = weft::test::in_child_process([] {
    weft::detail::install_overflow_handler();
    in_fiber([] {
      wait(go_fiber(weft::stack_options{.name = "bottomless"}, [] {
        migrate();
        recurse<(32 << 10)>(weft::test::without_end);
      }));
    });
  });
  CHECK(outcome.says("stack overflow in fiber 'bottomless', whose stack is 256 KiB"));
}

TEST_CASE("a fiber that can get no stack fails with an error that names the limit" *
          doctest::skip(weft::test::sanitized)) {
  const auto outcome = weft::test::in_child_process([] {
    const rlimit limit{.rlim_cur = rlim_t{1} << 30, .rlim_max = rlim_t{1} << 30};
    setrlimit(RLIMIT_AS, &limit);
    // An emulator may ignore it.
    if (rlimit set{}; getrlimit(RLIMIT_AS, &set) == 0 && set.rlim_cur != limit.rlim_cur) _exit(77);
    const auto owned = std::make_shared<int>();
    try {
      weft::run([&] { return go_fiber(weft::stack_options{.stack_size = 1 << 30}, [owned] {}); },
                {.single_thread = true});
    } catch (const std::system_error& error) {
      if (owned.use_count() == 1) std::fputs(error.what(), stderr);
    }
  });
  if (outcome.exit_code != 77) CHECK(outcome.says("RLIMIT_AS"));
}

TEST_CASE("the stacks of a burst go back to the system when the runtime is idle, or has ended") {
  std::optional<weft::runtime> runtime(std::in_place, weft::test::steady(1));
  std::vector<void*> touched;
  weft::wait_group arrived(200);
  runtime->run(weft::with_scope([&](weft::scope& all) -> task<> {
    for (int i = 0; i < 200; ++i) {
      all.go_fiber(weft::stack_options{.stack_size = 1 << 20}, [&] {
        touched.push_back(__builtin_frame_address(0));
        arrived.done();
        wait(arrived.wait());
      });
    }
    co_return;
  }));
  const auto are_few = [&] { return weft::test::count_resident(touched) <= 40; };
  SUBCASE("idle") { weft::test::spin_until(are_few); }
  SUBCASE("ended") { runtime.reset(); }
  CHECK(are_few());
}

TEST_CASE("a new G starts with a snapshot of its creator's task_locals") {
  weft::task_local<std::string> name("nobody");
  const auto rename = [&](const char* to) {
    std::string before = name.get();
    name.set(to);
    return before;
  };
  CHECK(name.get() == "nobody");
  name.set("thread");
  in_fiber([&] {
    CHECK(rename("parent") == "thread");
    auto fiber = go_fiber(rename, "fiber");
    auto stackless = weft::go(rename, "task");
    name.set("later");
    migrate();
    CHECK(wait(fiber) == "parent");
    CHECK(wait(stackless) == "parent");
    CHECK(greenlet(rename).switch_to(+"greenlet").as<std::string>() == "later");
    CHECK(name.get() == "greenlet");
    name.reset();
    CHECK(name.get() == "nobody");
  });
  CHECK(name.get() == "thread");
  std::thread([&] { CHECK(name.get() == "nobody"); }).join();
}

TEST_CASE("a task_local follows a task across threads, and its value ends with the G") {
  weft::task_local<std::shared_ptr<int>> held;
  const auto counted = std::make_shared<int>();
  const auto holder = [&]() -> task<> {
    held.set(counted);
    co_await change_threads();
    CHECK(held.get() == counted);
  };
  weft::run(
      [&]() -> task<> {
        auto handle = weft::go(holder);
        co_await handle;
        CHECK(counted.use_count() == 1);
      },
      {.procs = 2});
}

TEST_CASE("a new task_local does not see the value of one that is gone") {
  for (int i = 0; i < 3; ++i) {
    weft::task_local<int> number;
    CHECK(number.get() == 0);
    number.set(1);
  }
}

}  // namespace
