// The runtime in its process: the environment, the kernel's refusals, fork, threads that hold
// requests, and another event loop.
#include <weft/io/driver/runtime.h>

#include <doctest/doctest.h>
#include <poll.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <functional>
#include <latch>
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

task<std::string> round_trip() {
  connection link = co_await connected_pair();
  co_await link.near.write_all("hello");
  co_return co_await read_text(link.far, 5);
}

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

TEST_CASE("options win over the environment, which wins over the machine") {
  const environment_variable procs("WEFT_PROCS", "5");
  const environment_variable io("WEFT_IO", "epoll");
  CHECK(runtime().procs() == 5);
  CHECK(runtime().poller_name() == "epoll");
  CHECK(runtime({.procs = 3}).procs() == 3);
  CHECK(runtime({.io = io_kind::uring}).poller_name() == "uring");
}

TEST_CASE("the affinity mask limits the number of Ps") {
  std::jthread([] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    REQUIRE(sched_setaffinity(0, sizeof one, &one) == 0);
    CHECK(runtime().procs() == 1);
  }).join();
}

TEST_CASE("a setting that makes no sense is an error that names it") {
  for (const char* const value : {"0", "-1", "two", "2x", "1025", "99999999999"}) {
    const environment_variable procs("WEFT_PROCS", value);
    CHECK_THROWS_WITH_AS(runtime(), Contains("WEFT_PROCS"), std::invalid_argument);
  }
  CHECK_THROWS_WITH(runtime({.procs = 2000}), Contains("procs"));
  CHECK_THROWS_WITH(runtime({.procs = 2, .single_thread = true}), Contains("single_thread"));
  CHECK_THROWS_WITH(runtime({.procs = 2, .max_threads = 1}), Contains("max_threads"));
  CHECK_THROWS_WITH(runtime({.stall_limit = 0s}), Contains("stall_limit"));
  CHECK_THROWS_WITH(runtime({.ring_entries = 0}), Contains("ring_entries"));
  const environment_variable io("WEFT_IO", "kqueue");
  CHECK_THROWS_WITH_AS(runtime(), Contains("WEFT_IO"), std::invalid_argument);
}

TEST_CASE("where io_uring is refused everything works on epoll, and asking for it says why") {
  struct refusal {
    long call;
    int error;
    const char* cause;
  };
  for (const refusal& each : {refusal{SYS_io_uring_setup, EPERM, "seccomp"},
                              refusal{SYS_io_uring_enter, EPERM, "seccomp"},
                              refusal{SYS_io_uring_setup, ENOSYS, "missing"},
                              refusal{SYS_io_uring_setup, EINVAL, "too old"},
                              refusal{SYS_io_uring_setup, ENOMEM, "RLIMIT_MEMLOCK"}}) {
    on_thread_denying(each.call, each.error, [&] {
      runtime fallen_back;
      CHECK(fallen_back.poller_name() == "epoll");
      CHECK(fallen_back.run(round_trip) == "hello");
      CHECK_THROWS_WITH_AS(runtime({.io = io_kind::uring}), Contains(each.cause),
                           std::system_error);
    });
  }
  CHECK(run([] { return poller_name(); }) == "uring");
}

TEST_CASE("a later P that gets no ring uses epoll beside one that has a ring") {
  runtime mixed(steady(1));
  on_thread_denying(SYS_io_uring_setup, ENOMEM, [&] { mixed.set_procs(2); });
  std::atomic<int> arrived = 0;
  const auto on_a_p_of_its_own = [&] {
    ++arrived;
    spin_until([&] { return arrived == 2; });
    return round_trip();
  };
  auto first = mixed.go(on_a_p_of_its_own);
  CHECK(mixed.run(on_a_p_of_its_own) == "hello");
  CHECK(wait(first) == "hello");
  CHECK(mixed.stats().io_requests > 0);
}

// The reader's request was flushed by the very M that `hold_the_m` then keeps.
task<> read_beside(const std::function<void(std::latch&)>& hold_the_m) {
  connection link = co_await connected_pair();
  std::latch read(1);
  auto reader = go([&]() -> task<> {
    CHECK(co_await read_text(link.far, 1) == "x");
    read.count_down();
  });
  co_await sleep(1ms);
  CHECK(write(link.near.native_handle(), "x", 1) == 1);
  hold_the_m(read);
  co_await reader;
}

void spin_on(std::latch& released) {
  while (!released.try_wait()) {
  }
}

TEST_CASE("readers finish while the M that submitted their reads spins or sleeps") {
  for (const io_kind kind : {io_kind::uring, io_kind::epoll}) {
    run(read_beside(spin_on), {.procs = 1, .io = kind});
    run(read_beside([](std::latch& read) { read.wait(); }), {.procs = 1, .io = kind});
  }
}

TEST_CASE("a stuck G loses its P also where membarrier is denied") {
  on_thread_denying(SYS_membarrier, EPERM, [] { run(read_beside(spin_on), {.procs = 1}); });
}

TEST_CASE("the runtime's I/O does not interrupt a blocking call") {
  run(
      []() -> task<> {
        connection link = co_await connected_pair();
        const int done = eventfd(0, 0);
        const int watcher = epoll_create1(0);
        epoll_event event{EPOLLIN, {}};
        epoll_ctl(watcher, EPOLL_CTL_ADD, done, &event);
        for (int i = 0; i < 20; ++i) {
          auto reader = go([&]() -> task<> {
            co_await read_text(link.far, 1);
            eventfd_write(done, 1);
          });
          co_await sleep(100us);
          go([&]() -> task<> {
            co_await sleep(500us);
            co_await link.near.write_all("x");
          });
          REQUIRE(co_await blocking([&] { return epoll_wait(watcher, &event, 1, -1); }) == 1);
          co_await reader;
          eventfd_t count = 0;
          eventfd_read(done, &count);
        }
        CHECK(stats().blocking_on_spare > 0);
        close(done);
        close(watcher);
        co_await until([] { return stats().spawned == stats().finished + 1; });
      },
      {.procs = 1, .io = io_kind::uring, .stall_limit = 1h});
}

TEST_CASE("an M retires while a read that it submitted is pending, and the data arrives") {
  run(
      []() -> task<> {
        connection link = co_await connected_pair();
        auto reader = go(read_text(link.far, 1));
        co_await sleep(1ms);
        // This M loses its P to one that a timer keeps watching, and is then surplus.
        auto watcher = go(forever());
        spin_until([] { return stats().handoffs > 0 && stats().timers > 0; });
        co_await until([] { return stats().threads_retired > 0 && stats().threads == 1; });
        co_await link.near.write_all("x");
        CHECK(co_await reader == "x");
      },
      {.procs = 1, .io = io_kind::uring, .thread_idle_time = 1ms});
}

TEST_CASE("a plain thread's wait names its poller") {
  CHECK(wait(as_fiber([] { return poller_name(); })) == "epoll");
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
