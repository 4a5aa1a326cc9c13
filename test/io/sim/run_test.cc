// Virtual time, seeds, deadlocks, and the doctest helpers.
#include <fmt/format.h>
#include <weft/io/sim/doctest.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <set>
#include <string>
#include <thread>

#include <weft/test/support/child_process.h>
#include <weft/test/support/process.h>
#include <weft/test/support/runtime.h>
#include <weft/test/support/tcp.h>
#include <weft/weft.h>

namespace {

using namespace std::chrono_literals;
using namespace weft;
using namespace weft::test;
using doctest::Contains;

WEFT_SIM_TEST_CASE("a day of timeouts passes exactly", .sim = {.seeds = 3}) {
  const time_point start = now();
  const channel<int> never;
  for (int minute = 0; minute < 24 * 60; ++minute)
    (void)co_await attempt(timeout(1min, never.recv()));
  CHECK(now() - start == 24h);
  CHECK(sim::elapsed() == 24h);
  CHECK(poller_name() == "sim");
}

WEFT_SIM_TEST_CASE("time stands still however many Gs are ready", .sim = {.seeds = 2}) {
  co_await with_scope([](scope& sleepers) {
    for (int i = 0; i < 20'000; ++i) sleepers.go(sleep(1s));
  });
  CHECK(sim::elapsed() == 1s);
}

WEFT_SIM_FIBER_TEST_CASE("a fiber that spins lets a timer fire", .sim = {.seeds = 2}) {
  auto sleeper = go(sleep(1ms));
  while (!sleeper.done()) wait(yield());
  CHECK(sim::elapsed() < 2ms);
}

// Touches every source of chance, and tells all that happened.
task<std::string> eventful() {
  std::string log;
  const auto note = [&](std::string_view what) {
    log += fmt::format("{}@{} ", what, sim::elapsed().count());
  };
  start_trace();
  sim::add_host("server", []() -> task<> { co_await tcp_listener::bind("[::]:7").serve(echo); });
  const channel<int> left(8), right(8);
  co_await with_scope([&](scope& all) {
    for (int i = 0; i < 4; ++i) {
      all.go([&, i]() -> task<> {
        tcp_stream peer = co_await tcp_stream::connect("server:7");
        co_await peer.write_all("a message of some length");
        peer.shutdown();
        std::array<char, 64> buffer{};
        while (const std::size_t n = co_await peer.read(buffer))
          note(fmt::format("read{}:{}", i, n));
      });
      all.go_fiber([&, i] {
        wait(when_all(left.send(i), right.send(i), blocking([] {})));
        note(fmt::format("arm{}", wait(select(left.recv(), right.recv())).index()));
      });
    }
  });
  co_return log + stop_trace();
}

TEST_CASE("a seed gives the same run, on another thread and in another process too") {
  const std::string first = sim::run(eventful, {.seed = 7});
  CHECK(sim::run(eventful, {.seed = 8}) != first);
  std::string on_thread;
  std::thread([&] { on_thread = sim::run(eventful, {.seed = 7}); }).join();
  CHECK(on_thread == first);
  // A new image has other addresses.
  const child_outcome child = in_child_process([] {
    execl("/proc/self/exe", "run_test", "--no-skip", "--test-case=child: tells its run", nullptr);
  });
  CHECK(child.errors == first);
}

TEST_CASE("child: tells its run" * doctest::skip()) {
  std::cerr << sim::run(eventful, {.seed = 7});
}

template <std::invocable Main>
std::size_t outcomes(Main main) {
  std::set<std::string> seen;
  sim::explore([&]() -> task<> { seen.insert(co_await main()); });
  return seen.size();
}

TEST_CASE("seeds try every order of Gs, of when_all's children, and of a select's arms") {
  const auto three = [](bool as_children) -> task<std::string> {
    std::string order;
    const auto add = [&](char letter) -> task<> {
      order += letter;
      co_return;
    };
    if (as_children)
      co_await when_all(add('a'), add('b'), add('c'));
    else
      co_await when_all(go(add('a')), go(add('b')), go(add('c')));
    co_return order;
  };
  CHECK(outcomes([&] { return three(false); }) == 6);
  CHECK(outcomes([&] { return three(true); }) == 6);
  CHECK(outcomes([]() -> task<std::string> {
          event set;
          set.set();
          co_return std::to_string((co_await select(set.wait(), set.wait())).index());
        }) == 2);
}

task<> lose_an_update() {
  mutex lock;
  int total = 0;
  const auto add = [&]() -> task<> {
    auto guard = co_await lock.lock();
    const int seen = total;
    guard.unlock();
    guard = co_await lock.lock();
    total = seen + 1;
  };
  co_await when_all(add(), add());
  if (total != 2) throw std::runtime_error("an update was lost");
}

TEST_CASE("explore finds a race between operations that never wait, and WEFT_SEED replays it") {
  std::uint64_t seed = 0;
  try {
    sim::explore(lose_an_update, {.seeds = 1000});
  } catch (const sim::seed_failed& failed) {
    seed = failed.seed();
    CHECK(
        failed.what() ==
        fmt::format("weft::sim: seed {0} failed: an update was lost\nReplay it with WEFT_SEED={0}",
                    seed));
    CHECK_THROWS_AS(std::rethrow_exception(failed.cause()), std::runtime_error);
  }
  REQUIRE(seed != 0);
  const environment_variable replay("WEFT_SEED", std::to_string(seed).c_str());
  CHECK_THROWS_WITH(sim::run(lose_an_update, {.seed = seed + 1}), "an update was lost");
  int runs = 0;
  sim::explore([&] { runs += sim::seed() == seed ? 1 : 100; });
  CHECK(runs == 1);
}

TEST_CASE("what makes no sense is refused by name") {
  const auto nothing = [] {};
  for (const char* const text : {"x", "-1", "1 ", "18446744073709551616"}) {
    const environment_variable bad("WEFT_SEED", text);
    CHECK_THROWS_WITH_AS(sim::explore(nothing), Contains("WEFT_SEED"), std::invalid_argument);
  }
  CHECK_THROWS_WITH(sim::explore(nothing, {.seeds = 0}), Contains("seeds"));
  CHECK_THROWS_WITH(sim::run(nothing, {.time_limit = 0s}), Contains("time_limit"));
  CHECK_THROWS_WITH(sim::run(nothing, {.shortest_call = -1s}), Contains("shortest_call"));
  CHECK_THROWS_WITH(sim::run([&] { sim::run(nothing); }), Contains("inside a runtime"));
  CHECK_THROWS_WITH(sim::run([] { sim::take(1s); }), Contains("inside blocking()"));
  CHECK_THROWS_WITH(run([] { sim::heal(); }), Contains("sim::heal: no simulation"));
  CHECK_FALSE(sim::is_running());
}

TEST_CASE("an error that nobody observes comes out of the run, after every destructor") {
  std::atomic<int> destroyed = 0;
  const auto main = [&]() -> task<> {
    go([held = tracer(destroyed)]() -> task<> { co_await forever(); });
    go([] { throw std::runtime_error("detached"); });
    co_await sleep(1s);
  };
  CHECK_THROWS_WITH(sim::run(main), "detached");
  CHECK(destroyed == 1);
}

TEST_CASE("a deadlock lists each G with its wait and line, and is cleaned up") {
  mutex first, second;
  const int task_line = __LINE__ + 4, fiber_line = __LINE__ + 9;
  const auto one_way = [&]() -> task<> {
    const auto held = co_await first.lock();
    co_await sleep(1s);
    const auto both = co_await second.lock();
  };
  const auto other_way = [&] {
    const auto held = wait(second.lock());
    wait(sleep(1s));
    const auto both = wait(first.lock());
  };
  std::string said;
  try {
    sim::run([&] { return when_all(sim::add_host("db").go(one_way), go_fiber(other_way)); });
  } catch (const sim::deadlock& found) {
    said = found.what();
  }
  INFO(said);
  for (const std::string& part :
       {std::string("after 1 s with seed 1"), std::string("task on db, started at"),
        std::string("waits for a lock"), fmt::format("run_test.cc:{} ", task_line),
        fmt::format("run_test.cc:{} ", fiber_line)})
    CHECK(said.find(part) != std::string::npos);
  CHECK((first.try_lock() && second.try_lock()));
}

TEST_CASE("a G that cannot be cancelled is reported, and does not hang the run") {
  CHECK_THROWS_WITH_AS(sim::run([] { go(shield(forever())); }),
                       Contains("although all were cancelled"), sim::deadlock);
  CHECK_THROWS_AS(sim::run(shield(forever())), sim::deadlock);
}

TEST_CASE("the time limit stops a run that ticks or spins for ever") {
  const auto tick = []() -> task<> {
    for (;;) co_await sleep(1min);
  };
  const auto spin = []() -> task<> {
    for (;;) co_await yield();
  };
  CHECK_THROWS_WITH_AS(sim::run(tick, {.time_limit = 1h}), Contains("after 3600 s"), sim::overdue);
  CHECK_THROWS_WITH_AS(sim::run(spin, {.time_limit = 1ms}), Contains(": ready"), sim::overdue);
  CHECK_NOTHROW(sim::run(sleep(1h), {.time_limit = 1h}));
}

WEFT_SIM_TEST_CASE("a blocking call runs in place, and takes the time that it is given",
                   .sim = {.seeds = 20, .shortest_call = 2s, .longest_call = 3s}) {
  const std::thread::id mine = std::this_thread::get_id();
  const auto slow = [&] {
    CHECK((std::this_thread::get_id() == mine));
    sim::take(4s);
    sim::take(1s);
    return 42;
  };
  // Two at once, and a timeout waits for one that has begun.
  const auto [one, other] = co_await when_all(blocking(slow), timeout(1s, blocking(slow)));
  CHECK(one + other == 84);
  CHECK(sim::elapsed() == 5s);
  co_await blocking([] {});
  CHECK((sim::elapsed() >= 7s && sim::elapsed() <= 8s));
}

TEST_CASE("files are real, and their operations end at seeded times") {
  const char* const directory = std::getenv("TEST_TMPDIR");  // NOLINT(concurrency-mt-unsafe)
  const std::string path = fmt::format("{}/weft_sim_{}", directory ? directory : "/tmp", getpid());
  CHECK(outcomes([&]() -> task<std::string> {
          file opened = co_await file::open(path, file_mode::write);
          co_await opened.write_all("real");
          CHECK(std::filesystem::file_size(path) == 4);
          co_return std::to_string(sim::elapsed().count());
        }) > 90);
  CHECK(std::filesystem::remove(path));
}

WEFT_SIM_TEST_CASE("the clock does not run ahead of a real subprocess", .sim = {.seeds = 2}) {
  const std::vector<std::string> command{"sh", "-c", "sleep 0.02; exit 3"};
  subprocess child = subprocess::start(command);
  CHECK((co_await timeout(1min, child.wait())).to_string() == "exit code 3");
}

TEST_CASE("a simulated signal gives a dump") {
  const child_outcome child = in_child_process([] {
    sim::run([] {
      set_name("signalled");
      dump_on_signal(SIGQUIT);
      sim::this_host().signal(SIGQUIT);
    });
  });
  CHECK(child.says("task \"signalled\""));
}

// --- The helpers. The cases that are meant to fail run in a child. ---

WEFT_TEST_CASE("a case can be a task on a real runtime", .runtime = {.procs = 3}) {
  co_await yield();
  CHECK(procs() == 3);
  CHECK_FALSE(sim::is_running());
}

WEFT_FIBER_TEST_CASE("a case can be a fiber on a real runtime") {
  CHECK(wait(go([] { return 42; })) == 42);
}

WEFT_SIM_TEST_CASE("child: fails a check" * doctest::skip()) {
  CHECK(sim::seed() < 5);
  co_return;
}

WEFT_SIM_FIBER_TEST_CASE("child: fails a requirement" * doctest::skip()) {
  WARN(sim::seed() == 0);
  wait(go([] { REQUIRE(sim::seed() < 3); }));
}

WEFT_TEST_CASE("child: waits for ever" * doctest::skip(), .real_time_limit = 100ms) {
  co_await forever();
}

WEFT_SIM_TEST_CASE("child: ticks for ever" * doctest::skip(), .real_time_limit = 100ms) {
  for (;;) co_await sleep(1s);
}

child_outcome run_case(const std::string& name) {
  return in_child_process([&] {
    dup2(STDERR_FILENO, STDOUT_FILENO);
    execl("/proc/self/exe", "run_test", "--no-skip", ("--test-case=child: " + name).c_str(),
          nullptr);
  });
}

TEST_CASE("a failed assertion fails its seed, and no later one is tried") {
  const child_outcome checked = run_case("fails a check");
  INFO(checked.errors);
  CHECK(checked.exit_code == 1);
  CHECK(checked.says("Replay it with WEFT_SEED=5"));
  CHECK_FALSE(checked.says("WEFT_SEED=6"));
  CHECK(run_case("fails a requirement").says("Replay it with WEFT_SEED=3"));
}

TEST_CASE("a case that passes its time limit fails with a dump") {
  for (const char* const name : {"waits for ever", "ticks for ever"}) {
    const child_outcome late = run_case(name);
    INFO(late.errors);
    CHECK(late.exit_code == 1);
    CHECK(late.says("has not ended after 0.1 s of real time"));
    CHECK(late.says(", started at"));
  }
}

}  // namespace
