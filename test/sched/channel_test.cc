// Who waits on a channel, in what order they are served, and what closing it does.
#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <concepts>
#include <stdexcept>
#include <vector>

#include <weft/sched/channel.h>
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

TEST_CASE("misuse of a channel is an error") {
  CHECK_THROWS_WITH_AS(channel<int>(-1), doctest::Contains("negative"), std::logic_error);
  channel<int> moved;
  const channel<int> taker = std::move(moved);
  // NOLINTNEXTLINE(bugprone-use-after-move,clang-analyzer-cplusplus.Move)
  CHECK_THROWS_WITH_AS(moved.close(), doctest::Contains("moved from"), std::logic_error);
}

}  // namespace
