// Who waits on a channel, in what order they are served, and what closing it does.
#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <concepts>
#include <exception>
#include <optional>
#include <stdexcept>
#include <system_error>
#include <vector>

#include <weft/core/task/attempt.h>
#include <weft/sched/cancel/finally.h>
#include <weft/sched/cancel/scope.h>
#include <weft/sched/cancel/timeout.h>
#include <weft/sched/channel/channel.h>
#include <weft/sched/channel/select.h>
#include <weft/sched/executor/when_all.h>
#include <weft/sched/sync/semaphore.h>
#include <weft/test/support/channels.h>
#include <weft/test/support/parking.h>
#include <weft/test/support/tracked.h>

namespace {

using namespace weft::test;
using weft::channel;
using weft::task;

template <std::movable T>
task<> send(channel<T> to, int number) {
  co_await to.send(T(number));
}

TEST_CASE_TEMPLATE("senders wait for room, and are served oldest first", T, flat, tracked) {
  on_one_thread([]() -> task<> {
    for (const std::size_t capacity : {0, 1, 3}) {
      const channel<T> numbers(capacity);
      std::vector<weft::join_handle<>> senders;
      senders.reserve(6);
      for (int i = 0; i < 6; ++i) senders.push_back(weft::go(send(numbers, i)));
      for (std::size_t i = 0; i < 6; ++i) {
        co_await settle();
        for (std::size_t j = 0; j < 6; ++j) CHECK(senders[j].done() == (j < i + capacity));
        CHECK(numbers.size() == std::min(capacity, 6 - i));
        CHECK(co_await receive(numbers) == i);
      }
    }
  });
  CHECK(tracked::alive == 0);
  CHECK(tracked::copies == 0);
}

TEST_CASE_TEMPLATE("receivers are served oldest first, and close wakes the rest", T, flat,
                   tracked) {
  on_one_thread([]() -> task<> {
    for (const std::size_t capacity : {0, 2}) {
      const channel<T> numbers(capacity);
      std::array<weft::join_handle<int>, 4> receivers;
      for (auto& each : receivers) each = weft::go(receive(numbers));
      co_await settle();
      CHECK(numbers.try_send(T(10)));
      co_await send(numbers, 11);
      numbers.close();
      std::vector<int> got;
      for (auto& each : receivers) got.push_back(co_await each);
      CHECK(got == std::vector{10, 11, -1, -1});
    }
  });
}

TEST_CASE_TEMPLATE("the try forms tell full and empty from closed", T, flat, tracked) {
  const channel<T> numbers(1);
  CHECK(numbers.try_recv().empty());
  CHECK(!numbers.try_recv().closed());
  CHECK(numbers.try_send(T(1)));
  CHECK(numbers.try_send(T(2)).full());
  CHECK(!numbers.closed());
  numbers.close();
  numbers.close();
  CHECK(numbers.closed());
  CHECK(numbers.try_send(T(3)).closed());
  CHECK(numbers.try_recv().value().number() == 1);
  CHECK(numbers.try_recv().closed());
  CHECK(!numbers.try_recv().empty());
  CHECK(channel<T>().try_send(T(4)).full());
}

TEST_CASE_TEMPLATE("an unbounded channel keeps its order as it grows and shrinks", T, flat,
                   tracked) {
  const channel<T> numbers(weft::unbounded);
  int sent = 0;
  int received = 0;
  int wrong = 0;
  const auto take = [&] { wrong += numbers.try_recv().value().number() != received++ ? 1 : 0; };
  for (int round = 0; round < 2; ++round) {
    for (int i = 0; i < 8000; ++i) {
      wrong += numbers.try_send(T(sent++)) ? 0 : 1;
      if (i % 3 == 0) take();
    }
    for (auto left = sent - received; left > 0; --left) take();
  }
  CHECK(wrong == 0);
  CHECK(numbers.size() == 0);
}

TEST_CASE_TEMPLATE("each way of receiving gets the buffered values, and then the error", T, flat,
                   tracked) {
  on_one_thread([]() -> task<> {
    const channel<T> numbers(2);
    const channel<T> idle;
    co_await send(numbers, 1);
    co_await send(numbers, 2);
    numbers.close(std::make_exception_ptr(std::range_error("source")));
    numbers.close();
    CHECK(numbers.try_send(T(3)).closed());
    CHECK(co_await throws<weft::channel_closed>(send(numbers, 3)));

    CHECK(co_await receive(numbers) == 1);
    CHECK(numbers.try_recv().value().number() == 2);
    CHECK(co_await throws<std::range_error>(numbers.recv()));
    CHECK(co_await throws<std::range_error>(weft::select(idle.recv(), numbers.recv())));
    CHECK(co_await throws<std::range_error>(weft::select_in_order(idle.recv(), numbers.recv())));
    CHECK_THROWS_WITH((void)numbers.try_recv(), "source");
    CHECK_THROWS_WITH((void)weft::try_select(numbers.recv()), "source");

    idle.close(nullptr);
    idle.close(std::make_exception_ptr(std::range_error("too late")));
    CHECK(idle.try_recv().closed());
  });
}

TEST_CASE_TEMPLATE("a waiting receiver gets the error, though the channel has gone", T, flat,
                   tracked) {
  on_one_thread([]() -> task<> {
    std::optional<channel<T>> numbers(std::in_place);
    auto receiver = weft::go([&]() -> task<> { co_await numbers->recv(); });
    co_await settle();
    numbers->close(std::make_exception_ptr(std::range_error("source")));
    numbers.reset();
    CHECK(co_await throws<std::range_error>(receiver));
  });
}

task<> close_when_cancelled(channel<flat> numbers) {
  try {
    co_await forever();
  } catch (...) {
    numbers.close(std::current_exception());
    throw;
  }
}

TEST_CASE("a sender's cancellation is an error for a receiver that is not cancelled") {
  on_one_thread([]() -> task<> {
    const channel<flat> numbers;
    auto sender = weft::go(close_when_cancelled(numbers));
    CHECK(co_await stop(sender));
    CHECK((co_await weft::attempt(numbers.recv())).error() == std::errc::operation_canceled);
  });
}

TEST_CASE("cancelling a sender together with its receivers is no error") {
  weft::runtime runtime({.procs = 2});
  for (int round = 0; round < scaled(200); ++round) {
    runtime.run([]() -> task<> {
      const channel<flat> numbers;
      std::vector<task<int>> receivers(100);
      for (task<int>& each : receivers) each = receive(numbers);
      auto all = weft::go(
          weft::when_all(close_when_cancelled(numbers), weft::when_all(std::move(receivers))));
      co_await weft::sleep(std::chrono::microseconds(100));
      CHECK(co_await stop(all));
    });
  }
}

TEST_CASE("nor is it for a receiver that polls") {
  on_one_thread([]() -> task<> {
    const channel<int> items(1);
    items.close(std::make_exception_ptr(weft::cancelled{}));
    CHECK_THROWS_AS((void)items.try_recv(), std::system_error);
    co_await weft::with_scope([&](weft::scope& both) -> task<> {
      both.cancel();
      CHECK_THROWS_AS((void)items.try_recv(), weft::cancelled);
      co_return;
    });
  });
}

TEST_CASE_TEMPLATE("a when_all or when_any that throws gives back what it took", T, flat, tracked) {
  on_one_thread([]() -> task<> {
    using namespace std::chrono_literals;
    const channel<T> numbers(3);
    const channel<T> idle;
    weft::semaphore permits(1);
    for (int i = 0; i < 3; ++i) co_await send(numbers, i);

    const auto fails_to_stop = []() -> task<> {
      (void)co_await throws<weft::cancelled>(forever());
      throw std::range_error("clean-up");
    };
    CHECK(co_await throws<std::range_error>(weft::when_any(numbers.recv(), fails_to_stop())));

    const auto late_fail = []() -> task<> {
      co_await settle();
      throw std::range_error("late");
    };
    CHECK(co_await throws<std::range_error>(
        weft::when_all(weft::attempt(weft::timeout(1h, numbers.recv())),
                       weft::select(idle.recv(), numbers.recv()), permits.acquire(), late_fail())));
    CHECK(permits.available() == 1);

    std::vector<decltype(numbers.recv())> one;
    one.push_back(numbers.recv());
    CHECK(co_await throws<std::range_error>(
        weft::when_all(weft::when_any(numbers.recv(), idle.recv()), weft::when_all(std::move(one)),
                       weft::when_all(permits.acquire()), late_fail())));
    CHECK(permits.available() == 1);
    CHECK(co_await throws<std::range_error>(weft::finally(numbers.recv(), late_fail())));

    std::vector<decltype(numbers.recv())> too_many;
    too_many.reserve(4);
    for (int i = 0; i < 4; ++i) too_many.push_back(numbers.recv());
    CHECK(
        co_await throws<weft::timed_out>(weft::timeout(1ms, weft::when_all(std::move(too_many)))));

    REQUIRE(numbers.size() == 3);
    for (int i = 0; i < 3; ++i) CHECK(co_await receive(numbers) == i);
  });
}

TEST_CASE("misuse of a channel is an error") {
  CHECK_THROWS_WITH_AS(channel<int>(-1), doctest::Contains("negative"), std::logic_error);
  channel<int> moved;
  const channel<int> taker = std::move(moved);
  // NOLINTNEXTLINE(bugprone-use-after-move,clang-analyzer-cplusplus.Move)
  CHECK_THROWS_WITH_AS(moved.close(), doctest::Contains("moved from"), std::logic_error);
}

}  // namespace
