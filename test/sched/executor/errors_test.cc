// Where errors go when there are several, or nobody to throw them to.
#include <doctest/doctest.h>

#include <stdexcept>
#include <string>
#include <vector>

#include <weft/core/task/attempt.h>
#include <weft/io/sim/doctest.h>
#include <weft/sched/cancel/finally.h>
#include <weft/sched/cancel/scope.h>
#include <weft/sched/cancel/shield.h>
#include <weft/sched/executor/go.h>
#include <weft/sched/executor/report.h>
#include <weft/sched/fiber/as_fiber.h>
#include <weft/sched/fiber/wait.h>
#include <weft/test/support/child_process.h>
#include <weft/test/support/runtime.h>

namespace {

using namespace std::chrono_literals;
using namespace weft::test;
using weft::attempt;
using weft::failure;
using weft::task;

failure error(const std::string& what) {
  return failure(std::make_exception_ptr(std::runtime_error(what)));
}

failure merged(failure first, failure later) {
  first.merge(std::move(later));
  return first;
}

task<> fail_twice() { return weft::finally(fail("first"), fail("second")); }
const std::string both = "first\nand then: second";

TEST_CASE("failures that share errors keep each one once, in order") {
  const failure a = error("a");
  const failure b = error("b");
  const failure all = merged(merged(merged(a, b), merged(a, error("c"))), merged(b, a));
  CHECK(all.message() == "a\nand then: b\nand then: c");
  CHECK(a.message() == "a");
}

WEFT_SIM_TEST_CASE("the clean-up error of a G that awaits a failed sibling is kept") {
  weft::join_handle<> sibling;
  const auto ended = co_await attempt(weft::with_scope([&](weft::scope& all) {
    sibling = all.go([]() -> task<> {
      co_await weft::sleep(1s);
      throw std::runtime_error("first");
    });
    all.go(weft::finally(weft::shield(sibling), fail("second")));
  }));
  CHECK(ended.failure().message() == both);
}

// With copies at each step, or a walk that does not know what it has seen, this would never end.
TEST_CASE("a failure can be very deep, and merged with itself over and over") {
  constexpr std::size_t depth = scaled(200'000);
  failure all = error("first");
  for (std::size_t i = 0; i < depth; ++i) all = merged(all, merged(all, error("later")));
  CHECK(all.later_errors().size() == depth);
}

WEFT_SIM_FIBER_TEST_CASE("later errors outlast the failures that their catch block meets",
                         .sim = {.seeds = 1}) {
  try {
    weft::wait(fail_twice());
    FAIL("nothing was thrown");
  } catch (const std::runtime_error&) {
    for (int i = 0; i < 20; ++i) CHECK_THROWS(weft::wait(fail_twice()));
    CHECK(failure::current().message() == both);
  }
}

WEFT_SIM_TEST_CASE("later errors follow an exception that is kept across a clean-up",
                   .sim = {.seeds = 1}) {
  const std::exception_ptr kept = (co_await attempt(fail_twice())).exception();
  CHECK_FALSE(co_await attempt(weft::finally(fail("other"), fail("another"))));
  CHECK(failure(kept).message() == both);
}

TEST_CASE("an error that is raised alone does not bring what followed it before") {
  const failure stored = error("stored");
  CHECK_THROWS(merged(stored, error("once")).raise());
  try {
    stored.raise();
  } catch (const std::runtime_error&) {
    CHECK(weft::later_errors().empty());
  }
}

TEST_CASE("on_error is called for each error") {
  std::vector<std::string> heard;
  const auto note = [&](std::string_view context, const std::exception_ptr& one) {
    heard.push_back(std::string(context) + ": " + failure(one, {}).message());
  };
  weft::sim::run(
      []() -> task<> {
        weft::report_error("failure", (co_await attempt(fail_twice())).failure());
        weft::report_error("exception", (co_await attempt(fail_twice())).exception());
      },
      {.on_error = note});
  CHECK(heard == std::vector<std::string>{"failure: first", "failure: second", "exception: first",
                                          "exception: second"});
}

TEST_CASE("an exception that leaves main tells of the later errors too") {
  const child_outcome ended = in_child_process([] { weft::run(fail_twice(), one_thread); });
  CHECK(ended.signal == SIGABRT);
  CHECK(ended.says("followed the uncaught one: second"));
}

TEST_CASE("the reports of tests have every error") {
  CHECK_THROWS_WITH_AS(weft::sim::explore(fail_twice), doctest::Contains(both.c_str()),
                       weft::sim::seed_failed);
  CHECK(weft::detail::run_watched(fail_twice, {}, {}).ends_with(both));
}

}  // namespace
