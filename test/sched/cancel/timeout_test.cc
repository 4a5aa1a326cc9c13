// timeout, shield and finally.
#include <doctest/doctest.h>

#include <stdexcept>
#include <string>

#include <weft/core/task/attempt.h>
#include <weft/io/sim/doctest.h>
#include <weft/sched/cancel/finally.h>
#include <weft/sched/cancel/scope.h>
#include <weft/sched/cancel/shield.h>
#include <weft/sched/cancel/timeout.h>
#include <weft/sched/channel/channel.h>
#include <weft/test/support/errors_of.h>

namespace {

using namespace std::chrono_literals;
using namespace weft;
using namespace weft::test;

WEFT_SIM_TEST_CASE("timeout gives the result, or throws timed_out, and the G goes on") {
  CHECK(co_await timeout(1h, number(1)) == 1);
  const auto late = co_await attempt(timeout(1min, forever()));
  CHECK_THROWS_AS(late.value(), weft::timed_out);
  CHECK((co_await attempt(timeout(weft::now(), forever()))).error() == std::errc::timed_out);
  co_await weft::sleep(1s);
  CHECK(weft::sim::elapsed() == 61s);
  CHECK(weft::stats().timers == 0);
}

WEFT_SIM_TEST_CASE("a time that never comes takes no timer") {
  const auto count_timers = []() -> task<std::size_t> { co_return weft::stats().timers; };
  CHECK(co_await timeout(1h, count_timers()) == 1);
  CHECK(co_await timeout(weft::time_point::max(), count_timers()) == 0);
}

WEFT_SIM_TEST_CASE("a time that has passed starts nothing, and zero tries once") {
  weft::channel<int> ready(1);
  co_await ready.send(1);
  for (const weft::deadline past :
       {weft::deadline(weft::now()), weft::deadline(weft::now() - 1h), weft::deadline(-1ns),
        weft::deadline(weft::duration(-0.5s)), weft::deadline(std::chrono::hours::min())}) {
    const auto late = co_await attempt(timeout(past, ready.recv()));
    CHECK_THROWS_AS(late.value(), weft::timed_out);
    CHECK((co_await attempt(timeout(past, fail("started")))).error() == std::errc::timed_out);
  }
  CHECK(co_await timeout(0s, ready.recv()) == 1);
  CHECK((co_await attempt(timeout(0s, ready.recv()))).error() == std::errc::timed_out);
}

TEST_CASE("a loop of timeouts that have passed lets others run, and can be cancelled") {
  auto spin = []() -> task<> {
    for (;;) (void)co_await attempt(timeout(-1s, forever()));
  };
  CHECK_THROWS_AS(weft::run(timeout(1ms, spin()), one_thread), weft::timed_out);
}

TEST_CASE("a timeout's message speaks of no connection") {
  const weft::timed_out error;
  CHECK(std::string(error.what()) == "weft::timeout: Timed out");
  CHECK(error.code() == std::errc::timed_out);
}

TEST_CASE("timeout returns a result that came after the time was up") {
  auto stubborn = []() -> task<int> {
    try {
      co_await forever();
    } catch (const weft::cancelled&) {
    }
    co_return 9;
  };
  CHECK(weft::run(timeout(0s, stubborn())) == 9);
}

TEST_CASE("timeout absorbs only its own cancellation") {
  CHECK(errors_when_cancelled(as_task(timeout(1h, forever()))) == "cancelled");
  bool inner_saw_it = false;
  auto inner = [&]() -> task<> {
    try {
      co_await timeout(1h, forever());
    } catch (const weft::timed_out&) {
      inner_saw_it = true;
    }
  };
  CHECK_THROWS_AS(weft::sim::run(timeout(1min, inner())), weft::timed_out);
  CHECK_FALSE(inner_saw_it);
}

TEST_CASE("shield puts off cancellation, and timeout works inside it") {
  std::string log;
  auto body = [&]() -> task<> {
    co_await weft::shield(weft::sleep(1ms));
    log += "slept ";
    if (!co_await attempt(weft::shield(timeout(1ms, forever())))) log += "timed out ";
    log += std::to_string(co_await weft::shield(fib(5)));
    co_await when_all(number(1), number(2));
    log += " not cancelled";
  };
  CHECK(errors_when_cancelled(body()) == "cancelled");
  CHECK(log == "slept timed out 5");
}

TEST_CASE("finally cleans up after a value, an error and a cancellation") {
  int cleaned = 0;
  auto clean = [&]() -> task<> {
    co_await weft::sleep(1us);
    ++cleaned;
  };
  CHECK(weft::run(weft::finally(number(1), clean)) == 1);
  CHECK(weft::run(errors_of(weft::finally(fail("body"), clean()))) == "body");
  CHECK(errors_when_cancelled(weft::finally(forever, clean)) == "cancelled");
  CHECK(cleaned == 3);
  CHECK(weft::run(errors_of(weft::finally(fail("body"), fail("cleanup")))) == "body, cleanup");
  CHECK(errors_when_cancelled(weft::finally(forever(), fail("cleanup"))) == "cleanup");
}

}  // namespace
