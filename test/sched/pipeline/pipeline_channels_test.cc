// Pipelines that read or fill a channel lose nothing, however they stop.
#include <doctest/doctest.h>

#include <algorithm>
#include <atomic>
#include <functional>
#include <memory>
#include <numeric>
#include <stdexcept>
#include <vector>

#include <weft/core/task/attempt.h>
#include <weft/sched/cancel/timeout.h>
#include <weft/sched/executor/when_all.h>
#include <weft/sched/pipeline.h>
#include <weft/test/support/parking.h>

namespace {

using namespace weft;  // NOLINT(*-using-namespace)
using namespace std::chrono_literals;
using test::settle;
using test::stop;
using test::throws;
using numbers = std::vector<int>;
using stream = async_generator<int>;

numbers between(int first, int end) {
  numbers all(end - first);
  std::iota(all.begin(), all.end(), first);
  return all;
}

channel<int> filled(int count) {
  channel<int> all(count);
  for (int i = 0; i < count; ++i) CHECK(all.try_send(i));
  return all;
}

numbers rest_of(const channel<int>& from) {
  numbers all;
  while (const auto item = from.try_recv()) all.push_back(*item);
  return all;
}

// The number of items that were reported as dropped.
std::size_t dropped_by(const std::function<task<>()>& body, options settings = test::one_thread) {
  std::atomic<std::size_t> count = 0;
  settings.on_error = [&](std::string_view /*context*/, const std::exception_ptr& error) {
    try {
      std::rethrow_exception(error);
    } catch (const items_dropped& dropped) {
      count += dropped.count();
    }
  };
  run(body, settings);
  return count;
}

// Stops after `count` items, and before that lets the other stages run as far ahead as they can.
auto read_slowly(int count) {
  return take(count) | for_each([](const auto& /*item*/) { return settle(); });
}

// Cancels `work` once it can get no further.
template <class T>
task<> interrupt(task<T> work) {
  auto running = go(std::move(work));
  for (int i = 0; i < 4; ++i) co_await settle();
  CHECK(co_await stop(running));
}

stream failing() {
  co_yield 0;
  throw std::range_error("source");
}

stream hanging() {
  co_yield 0;
  co_await test::forever();
}

task<numbers> all_of(channel<int> from) { return from_channel(std::move(from)) | collect(); }

TEST_CASE("a source that fails, is cancelled or never runs is no clean end behind to_channel") {
  test::on_one_thread([]() -> task<> {
    const channel<int> failed(4);
    CHECK(co_await throws<std::range_error>(failing() | to_channel(failed)));
    CHECK(co_await failed.recv() == 0);
    CHECK(co_await throws<std::range_error>(all_of(failed)));
    CHECK(co_await throws<std::range_error>(from_channel(failed) | buffer(1) | collect()));

    const channel<int> cancelled(4);
    co_await interrupt(hanging() | to_channel(cancelled));
    CHECK((co_await attempt(all_of(cancelled))).error() == std::errc::operation_canceled);

    const channel<int> never_run(4);
    (void)(hanging() | to_channel(never_run));
    CHECK((co_await attempt(all_of(never_run))).error() == std::errc::operation_canceled);

    const channel<int> shared(4);
    CHECK(co_await throws<std::range_error>(failing() | to_channel(shared, at_end::leave_open)));
    CHECK(!shared.closed());
  });
}

TEST_CASE("a time limit or a shutdown around both ends of a channel is no other error") {
  const auto both_ends = []() -> task<> {
    const channel<int> plain;
    const channel<int> buffered;
    co_await when_all(hanging() | to_channel(plain), hanging() | to_channel(buffered),
                      all_of(plain), from_channel(buffered) | buffer(2) | collect());
  };
  for (int round = 0; round < test::scaled(100); ++round) {
    const auto body = [&]() -> task<> {
      const channel<int> detached;
      go(hanging() | to_channel(detached));
      go(all_of(detached));
      CHECK(co_await throws<timed_out>(timeout(200us, both_ends())));
    };
    CHECK(dropped_by(body, {.procs = 2}) == 0);
  }
}

TEST_CASE("items that were taken ahead of an early stop go back, in order") {
  CHECK(dropped_by([]() -> task<> {
          const auto is_any = [](int) { return true; };
          channel<int> items = filled(40);
          co_await (from_channel(items) | buffer(4) | filter(is_any) | buffer(2) | read_slowly(3));
          CHECK(rest_of(items) == between(3, 40));

          items = filled(40);
          co_await (from_channel(items) | batch(4, 1h) | buffer(1) | read_slowly(1));
          CHECK(rest_of(items) == between(4, 40));

          items = filled(40);
          co_await (from_channel(items) | enumerate() | chunk(3) | buffer(2) | read_slowly(2));
          CHECK(rest_of(items) == between(6, 40));

          items = filled(40);
          co_await (zip(from_channel(items), numbers(2)) | read_slowly(9));
          CHECK(rest_of(items) == between(2, 40));

          items = filled(40);
          co_await (zip(from_channel(items), from_channel(items)) | buffer(2) | read_slowly(1));
          CHECK(rest_of(items) == between(2, 40));

          // The first channel has ended, and its part of the pipeline has gone.
          const channel<int> first = filled(3);
          first.close();
          items = filled(40);
          co_await (chain(from_channel(first), from_channel(items)) | buffer(8) | read_slowly(1));
          CHECK(rest_of(first) == between(1, 3));
          CHECK(rest_of(items) == between(0, 40));
        }) == 0);
}

TEST_CASE("merge and run_in hand back the item that they are ahead by") {
  CHECK(dropped_by([]() -> task<> {
          const channel<int> left = filled(5);
          const channel<int> right = filled(5);
          co_await (merge(from_channel(left), from_channel(right)) | read_slowly(2));
          const int from_left = 5 - static_cast<int>(left.size());
          CHECK(rest_of(left) == between(from_left, 5));
          CHECK(rest_of(right) == between(2 - from_left, 5));

          const channel<int> items = filled(5);
          co_await with_scope([&](scope& owner) -> task<> {
            stream each = from_channel(items) | run_in(owner);
            CHECK(co_await each.next() == 0);
            co_await settle();
          });
          CHECK(rest_of(items) == between(1, 5));
        }) == 0);
}

TEST_CASE("a pipeline that is cancelled hands back what it holds") {
  CHECK(dropped_by([]() -> task<> {
          const channel<int> items = filled(5);
          const channel<int> nobody_reads;
          co_await interrupt(all_of(items));
          co_await interrupt(from_channel(items) | chunk(9) | read_slowly(1));
          co_await interrupt(from_channel(items) | batch(9, 1h) | read_slowly(1));
          co_await interrupt(from_channel(items) | buffer(2) | to_channel(nobody_reads));
          CHECK(co_await throws<channel_closed>(from_channel(items) | to_channel(nobody_reads)));
          CHECK(items.size() == 5);
          co_await interrupt(from_channel(items) | buffer(2) | throttle(1h) | read_slowly(9));
          CHECK(rest_of(items) == between(1, 5));
        }) == 0);
}

TEST_CASE_TEMPLATE("items that go back come before those of waiting senders", T, int,
                   std::unique_ptr<int>) {
  CHECK(dropped_by([]() -> task<> {
          constexpr bool boxed = !std::same_as<T, int>;
          const auto make = [](int number) {
            if constexpr (boxed)
              return std::make_unique<int>(number);
            else
              return number;
          };
          const auto number_of = [](const T& item) {
            if constexpr (boxed)
              return *item;
            else
              return item;
          };
          for (const std::size_t capacity : {0, 1, 3}) {
            const channel<T> items(capacity);
            auto sender = go(between(0, 20) | map(make) | to_channel(items));
            co_await (from_channel(items) | buffer(6) | read_slowly(2));
            CHECK(items.size() > capacity);
            CHECK(items.try_send(make(-1)).full());
            CHECK(co_await (from_channel(items) | map(number_of) | collect()) == between(2, 20));
            co_await sender;
          }
        }) == 0);
}

TEST_CASE("what collect or next() took goes back if an error takes its place") {
  CHECK(dropped_by([]() -> task<> {
          const channel<int> items = filled(3);
          CHECK(co_await throws<std::range_error>(from_channel(items) | take(2) | chain(failing()) |
                                                  collect()));
          const auto late_fail = []() -> task<> {
            co_await settle();
            throw std::range_error("late");
          };
          stream each = from_channel(items);
          CHECK(co_await throws<std::range_error>(when_all(each.next(), late_fail())));
          CHECK(rest_of(items) == between(0, 3));
        }) == 0);
}

TEST_CASE("an item that map was working on is reported") {
  const auto only_the_first = [](int item) -> task<int> {
    if (item != 0) co_await test::forever();
    co_return item;
  };
  CHECK(dropped_by([&]() -> task<> {
          const channel<int> items = filled(5);
          co_await (from_channel(items) | map(only_the_first) | buffer(4) | read_slowly(1));
          CHECK(rest_of(items) == between(2, 5));
        }) == 1);
}

TEST_CASE("items that a function has changed are reported") {
  const auto negate = [](int item) { return -item; };
  const auto pass_on = [](stream items) -> stream {
    while (const auto item = co_await items.next()) co_yield *item;
  };
  channel<int> items;
  const auto expect_reported = [&](const std::function<task<>()>& body) {
    items = filled(40);
    const std::size_t dropped = dropped_by(body);
    CHECK(dropped > 0);
    CHECK(3 + dropped + items.size() == 40);
  };
  expect_reported([&] { return from_channel(items) | map(negate) | buffer(4) | read_slowly(3); });
  expect_reported([&] { return from_channel(items) | pass_on | buffer(4) | read_slowly(3); });
  expect_reported(
      [&] { return from_channel(items) | buffer(2) | parallel_map(4, negate) | read_slowly(3); });
  CHECK(dropped_by([&] { return between(0, 40) | parallel_map(4, negate) | read_slowly(3); }) == 0);
}

TEST_CASE("on several threads, each item is delivered, still in the channel, or reported") {
  constexpr int count = 60;
  for (int round = 0; round < test::scaled(300); ++round) {
    const channel<int> items = filled(count);
    numbers got;
    const auto keep = take(1 + round % 20) | for_each([&](int item) { got.push_back(item); });
    const bool maps = round % 2 == 0;
    const auto body = [&]() -> task<> {
      auto both = merge(from_channel(items) | buffer(3), from_channel(items));
      if (maps)
        co_await (std::move(both) | parallel_map(4, std::identity()) | keep);
      else
        co_await (std::move(both) | buffer(4) | keep);
    };
    const std::size_t dropped = dropped_by(body, {.procs = 2});
    for (const int item : rest_of(items)) got.push_back(item);
    std::ranges::sort(got);
    REQUIRE(std::ranges::adjacent_find(got) == got.end());
    REQUIRE(got.size() + dropped == count);
    REQUIRE(dropped <= (maps ? 4 : 0));
  }
}

}  // namespace
