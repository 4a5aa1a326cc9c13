// dump(), traces and Prometheus text, on the real runtime.
#include <doctest/doctest.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <optional>
#include <semaphore>
#include <sstream>
#include <string>
#include <vector>

#include <weft/core/context/internal/symbols.h>
#include <weft/sched/internal/text.h>
#include <weft/test/support/runtime.h>
#include <weft/test/support/tcp.h>
#include <weft/weft.h>

namespace {

using namespace std::chrono_literals;
using namespace weft;
using namespace weft::test;

std::size_t count(std::string_view text, std::string_view wanted) {
  std::size_t found = 0;
  for (auto at = text.find(wanted); at != text.npos; at = text.find(wanted, at + 1)) ++found;
  return found;
}

std::string line(int number) { return fmt::format("diagnostics_test.cc:{}", number); }

// The parts stand in the text in that order.
void check_has(const std::string& text, const std::vector<std::string>& parts) {
  std::size_t at = 0;
  for (const std::string& part : parts) {
    at = text.find(part, at);
    REQUIRE_MESSAGE(at != text.npos, "no \"", part, "\" where it should be in\n", text);
  }
}

// On one thread, lets every other G get as far as it can.
task<> let_others_run() {
  while (stats().local_queues[0] + stats().global_queue != 0) co_await yield();
}

task<std::string> dump_when_quiet() {
  co_await let_others_run();
  co_return dump();
}

constexpr int inner_line = __LINE__ + 1;
task<> inner(channel<int> never) { co_await never.recv(); }
constexpr int outer_line = __LINE__ + 1;
task<> outer(channel<int> never) { co_await timeout(1h, inner(never)); }

TEST_CASE("a dump has each G's name, kind, wait and chain of awaits") {
  run(
      []() -> task<> {
        const int started = __LINE__ + 1;
        go([]() -> task<> {
          set_name("reader");
          co_await outer(channel<int>());
        });
        check_has(
            co_await dump_when_quiet(),
            {"2 Gs: 1 running, 0 ready, 1 waiting", "task \"reader\", started at ",
             line(started) + ": waits for a value from a channel", line(inner_line) + " in inner\n",
             line(outer_line) + " in outer\n", line(started + 2)});
      },
      one_thread);
}

TEST_CASE("a dump has no awaits for a G that has not begun") {
  run(
      []() -> task<> {
        go(inner(channel<int>()));
        const std::string text = dump();
        check_has(text, {"2 Gs: 1 running, 1 ready"});
        CHECK(count(text, " more)") == 0);
        co_return;
      },
      one_thread);
}

TEST_CASE("Gs stand under their scope, and those that are alike are folded") {
  run(
      []() -> task<> {
        const channel<int> never;
        go(with_scope([&](scope& workers) {
          for (int i = 0; i < 1000; ++i) workers.go(inner, never);
          workers.go(when_all(outer(never), outer(never), forever()));
        }));
        const std::string text = co_await dump_when_quiet();
        check_has(text, {"1006 Gs", "waits for a scope's children\n  scope:\n    1000 x task",
                         "waits for its children\n      when_all or when_any:\n        2 x task"});
        CHECK(count(text, "\n") < 25);
      },
      one_thread);
}

TEST_CASE("a dump says which socket, G or arms are waited for") {
  run(
      []() -> task<> {
        tcp_listener listener = tcp_listener::bind("127.0.0.1:0");
        const std::string where = listener.local_address().to_string();
        const int started = __LINE__ + 1;
        auto accepting = go(listener.accept());
        auto joining = go([&]() -> task<> { co_await accepting; });
        go([]() -> task<> { co_await select(channel<int>().recv(), sleep(1h)); });
        const std::string text = co_await dump_when_quiet();
        check_has(text, {"a connection to accept (" + where + ")"});
        check_has(text, {"a G to end (started at ", line(started) + ")"});
        check_has(text, {"a select (a sleep to end or a value from a channel)"});
        joining.cancel();
        co_await until([&] { return joining.done(); });
        accepting.cancel();
        co_await until([&] { return accepting.done(); });
      },
      one_thread);
}

constexpr int wait_line = __LINE__ + 2;
[[gnu::noinline]] void deep_in_a_fiber() {
  wait(outer(channel<int>()));
  asm volatile("");
}
[[gnu::noinline]] void fiber_body() {
  deep_in_a_fiber();
  asm volatile("");
}

TEST_CASE("a fiber shows its backtrace, between the tasks above and below it") {
  run(
      []() -> task<> {
        go_fiber(stack_options{.name = "parser"}, fiber_body);
        const int started = __LINE__ + 1;
        go([]() -> task<> { co_await as_fiber(fiber_body); });
        const std::string text = co_await dump_when_quiet();
        // Without libbacktrace, a function with internal linkage has no name.
        const bool named =
            !detail::symbolize(detail::return_addresses(nullptr))[0].function.empty();
        const std::string frame = named ? "\n  in fiber_body" : "\n  in 0x";
        check_has(text, {"fiber \"parser\"", "in inner", line(wait_line), frame});
        check_has(text, {"task, started at test/sched/diagnostics/" + line(started), "in inner",
                         line(wait_line), frame, line(started)});
      },
      one_thread);
}

struct foreign_wait {
  static bool await_ready() noexcept { return false; }
  void await_suspend(std::coroutine_handle<> waiting) const noexcept { *resume = waiting; }
  static void await_resume() noexcept {}
  std::coroutine_handle<>* resume;
};

TEST_CASE("a dump finds Gs that are shielded, cancelled, in a foreign wait, or not yet begun") {
  run(
      []() -> task<> {
        event release;
        std::coroutine_handle<> resume;
        auto shielded = go(shield(with_scope([&](scope& inside) { inside.go(release.wait()); })));
        shielded.cancel();
        auto foreign = go(foreign_wait{&resume});
        co_await let_others_run();
        // More than the P's own queue holds.
        for (int i = 0; i < 300; ++i) go([] {});
        const std::string text = dump();
        check_has(text, {"304 Gs: 1 running, 300 ready, 3 waiting"});
        check_has(text, {"shielded: waits for a scope's children", "an event"});
        check_has(text, {"waits for something that cannot be cancelled"});
        check_has(text, {"300 x task", "ready to begin"});
        release.set();
        resume.resume();
        co_await when_all(shielded, foreign);
      },
      one_thread);
}

task<> recurse(int depth) { co_await (depth == 0 ? inner(channel<int>()) : recurse(depth - 1)); }
task<> fork_down(int depth) {
  if (depth == 0) co_await forever();
  if (depth != 0) co_await when_all(fork_down(depth - 1));
}

TEST_CASE("a dump sums up a deep chain, and takes a deep tree") {
  run(
      []() -> task<> {
        go(recurse, 500);
        go(fork_down, 200);
        while (stats().timers == 0) co_await yield();
        check_has(co_await dump_when_quiet(), {"203 Gs", "in recurse (501 deep)"});
      },
      one_thread);
}

TEST_CASE("the frames of a G that has used an over-aligned task are not read") {
  run(
      []() -> task<> {
        go([]() -> task<> {
          detail::hide_frames(*detail::current_strand());
          co_await inner(channel<int>());
        });
        const std::string text = co_await dump_when_quiet();
        check_has(text, {"a value from a channel", "its awaits are not known"});
        CHECK(count(text, "in inner") == 0);
      },
      one_thread);
}

TEST_CASE("a name cannot forge a line of a dump") {
  const std::string text = run([] {
    set_name("a\nb\x1b[2J\xff" + std::string(1000, 'c'));
    return dump();
  });
  check_has(text, {R"("a\x0ab\x1b[2J\xffccc)"});
  CHECK(text.size() < 500);
  CHECK_THROWS_AS(set_name("outside"), std::logic_error);
  CHECK_THROWS_WITH(dump(), doctest::Contains("no runtime"));
}

task<> churn(channel<int> shared, int depth) {
  set_name("churn");
  if (depth > 0) co_await when_all(churn(shared, depth - 1), churn(shared, depth - 1));
  co_await with_scope([&](scope& children) -> task<> {
    children.go_fiber([&] { (void)wait(attempt(timeout(50us, shared.recv()))); });
    children.go(shield(yield()));
    (void)co_await attempt(timeout(50us, shared.send(depth)));
    co_await blocking([] {});
  });
}

TEST_CASE("dumps and traces of a busy runtime, from inside and outside, disturb nothing") {
  const channel<int> shared;
  std::atomic<int> rounds = 0;
  runtime busy({.procs = 3});
  busy.go(outer, channel<int>());
  spin_until([&] { return count(busy.dump(), "1 waiting") == 1; });
  for (int i = 0; i < 6; ++i) {
    busy.go([&, i]() -> task<> {
      for (;; ++rounds) {
        co_await churn(shared, 2);
        if (i == 0) (void)dump();
      }
    });
  }
  for (int dumps = 0; dumps < scaled(60) || rounds < scaled(60); ++dumps) {
    busy.start_trace({.max_events = 30});
    REQUIRE(count(busy.dump(), "in outer") == 1);
    (void)busy.stop_trace();
  }
}

// Takes what is written to standard error, for as long as it lives.
class captured_errors {
 public:
  captured_errors() {
    REQUIRE(pipe(ends_.data()) == 0);
    dup2(ends_[1], STDERR_FILENO);
  }
  captured_errors(const captured_errors&) = delete;
  captured_errors& operator=(const captured_errors&) = delete;
  ~captured_errors() {
    dup2(usual_, STDERR_FILENO);
    for (const int each : {usual_, ends_[0], ends_[1]}) close(each);
  }

  std::string read_lines(std::size_t lines) {
    std::string text;
    for (char byte = 0; count(text, "\n") < lines && read(ends_[0], &byte, 1) == 1;) text += byte;
    return text;
  }

 private:
  const int usual_ = dup(STDERR_FILENO);
  std::array<int, 2> ends_{};
};

TEST_CASE("a signal gives a dump although the only P is stuck") {
  std::string text;
  {
    captured_errors errors;
    std::atomic<bool> spinning = false;
    runtime stuck(steady(1));
    stuck.dump_on_signal(SIGUSR1);
    CHECK_THROWS_WITH(stuck.dump_on_signal(SIGUSR1), doctest::Contains("bound already"));
    for (const int unusable : {SIGKILL, SIGSEGV, 0, -1, 1000})
      CHECK_THROWS_AS(stuck.dump_on_signal(unusable), std::invalid_argument);
    stuck.go([&] {
      set_name("spinner");
      spinning = true;
      spin_until([&] { return !spinning; });
    });
    spin_until([&] { return spinning.load(); });
    (void)raise(SIGUSR1);
    text = errors.read_lines(3);
    spinning = false;
  }
  check_has(text,
            {"1 G: 1 running", "\"spinner\", started at test/sched/diagnostics/", ": running"});
  CHECK((std::signal(SIGUSR1, SIG_DFL) == SIG_DFL));
}

TEST_CASE("a signal reaches both a dump and a signal_set, whichever begins or ends first") {
  captured_errors errors;
  const auto is_heard_by = [](signal_set& set) { return try_select(set.next()).has_value(); };
  signal_set earlier{SIGUSR1};
  std::optional<runtime> dumped(std::in_place);
  dumped->dump_on_signal(SIGUSR1);
  (void)raise(SIGUSR1);
  REQUIRE(is_heard_by(earlier));
  CHECK(errors.read_lines(1).starts_with("0 Gs"));

  earlier.close();
  signal_set later{SIGUSR1};
  (void)raise(SIGUSR1);
  CHECK(is_heard_by(later));
  CHECK(errors.read_lines(1).starts_with("0 Gs"));

  dumped.reset();
  (void)raise(SIGUSR1);
  CHECK(is_heard_by(later));
  later.close();
  CHECK((std::signal(SIGUSR1, SIG_DFL) == SIG_DFL));
}

TEST_CASE("a trace has the turns on each P and M, and the waits between them") {
  const std::string trace = run(
      []() -> task<std::string> {
        connection link = co_await connected_pair();
        start_trace();
        CHECK_THROWS_AS(start_trace(), std::logic_error);
        auto reader = go([&]() -> task<> {
          set_name("a \"reader\"\n</script>\xc3");
          co_await read_text(link.far, 1);
        });
        co_await blocking([] {});
        co_await link.near.write_all("x");
        co_await reader;
        co_return stop_trace();
      },
      steady(1));
  CHECK(count(trace, R"("name":"a \u0022reader\u0022\u000a\u003c/script>\ufffd")") == 4);
  CHECK(count(trace, R"("name":"a read (127.0.0.1:)") == 2);
  check_has(trace, {R"("name":"P0")", R"("then":"waits for I/O")", R"("cat":"io")"});
  check_has(trace, {R"("name":"M0 (thread )"});
  check_has(trace, {R"("name":"blocking call")"});
  CHECK(count(trace, R"("ph":"b")") == count(trace, R"("ph":"e")"));
  CHECK(count(trace, "{") == count(trace, "}"));
  CHECK(trace.ends_with("}\n]}\n"));
}

TEST_CASE("a trace shows steals and hand-offs") {
  // The second G runs only once another M has taken it, or its P.
  const auto hold_the_p = []() -> task<std::string> {
    start_trace();
    std::atomic<bool> ran = false;
    auto other = go([&] { ran = true; });
    spin_until([&] { return ran.load(); });
    co_await other;
    co_return stop_trace();
  };
  check_has(run(hold_the_p, steady(2)), {R"("name":"steal")", R"("gs":1)"});
  check_has(run(hold_the_p, {.procs = 1, .stall_limit = 1ms}), {R"("name":"hand-off")"});
}

TEST_CASE("a trace keeps only its newest events, and says how many it dropped") {
  run(
      []() -> task<> {
        CHECK_THROWS_AS(stop_trace(), std::logic_error);
        CHECK_THROWS_AS(start_trace({.max_events = 0}), std::invalid_argument);
        start_trace({.max_events = 10});
        co_await yield();
        for (int turn = 0; turn < 1000; ++turn) {
          set_name(fmt::format("turn {}", turn));
          co_await yield();
        }
        const std::string trace = stop_trace();
        CHECK(count(trace, R"("ph":"X","pid":1)") == 10);
        check_has(trace, {R"("dropped_events":990)", "turn 990", "turn 999"});
      },
      one_thread);
}

TEST_CASE("only well-formed UTF-8 passes into JSON") {
  using detail::json_text;
  CHECK(json_text("å€😀") == "\"å€😀\"");
  CHECK(json_text("\xc0\x80") == R"("\ufffd\ufffd")");
  CHECK(count(json_text("\xed\xa0\x80\xf4\x90\x80\x80\xe2\x82"), "\\ufffd") == 9);
}

TEST_CASE("every Prometheus sample follows the type of its family") {
  const std::string text =
      to_prometheus({.spawned = 7, .finished = 4, .blocking_queued = 2, .local_queues = {0, 5}});
  check_has(text, {"\nweft_gs 3\n", "# TYPE weft_spawned_total counter\nweft_spawned_total 7\n",
                   "weft_blocking_calls_total{began=\"queued\"} 2\n",
                   "# TYPE weft_local_queue gauge\n", "weft_local_queue{p=\"1\"} 5\n"});
  std::istringstream lines(text);
  std::string family;
  for (std::string each; std::getline(lines, each);) {
    if (each.starts_with("# TYPE ")) family = each.substr(7, each.rfind(' ') - 7);
    if (!each.starts_with('#')) CHECK(each.substr(0, each.find_first_of(" {")) == family);
  }
}

}  // namespace
