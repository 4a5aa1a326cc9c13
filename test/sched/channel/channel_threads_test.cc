// A channel that threads share, and the biased lock that guards it.
#include <doctest/doctest.h>

#include <algorithm>
#include <atomic>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include <weft/sched/channel/channel.h>
#include <weft/sched/executor/go.h>
#include <weft/sched/fiber/wait.h>
#include <weft/sched/sync/internal/fence.h>
#include <weft/test/support/channels.h>
#include <weft/test/support/runtime.h>
#include <weft/test/support/tracked.h>

namespace {

using namespace weft::test;
using weft::channel;
using weft::task;

TEST_CASE_TEMPLATE("tasks, fibers and threads share a channel", T, flat, tracked) {
  constexpr int each = scaled(2000);
  for (const std::size_t capacity : {0, 4}) {
    const channel<T> numbers(capacity);
    std::vector<std::atomic<int>> arrivals(std::size_t{3} * each);
    const auto produce = [&](int which) {
      for (int i = 0; i < each; ++i) weft::wait(numbers.send(T(which * each + i)));
    };
    const auto consume = [&] {
      while (const auto got = weft::wait(numbers.recv())) ++arrivals[got->number()];
    };
    weft::runtime runtime({.procs = 2});
    std::thread producing(produce, 0);
    std::thread consuming(consume);
    auto fiber_producer = runtime.go_fiber(produce, 1);
    auto fiber_consumer = runtime.go_fiber(consume);
    auto task_consumer = runtime.go([&]() -> task<> {
      while (const auto got = co_await numbers.recv()) ++arrivals[got->number()];
    });
    runtime.run([&]() -> task<> {
      for (int i = 0; i < each; ++i) co_await numbers.send(T(2 * each + i));
      co_await fiber_producer;
    });
    producing.join();
    numbers.close();
    consuming.join();
    weft::wait(fiber_consumer);
    weft::wait(task_consumer);
    CHECK(std::count(arrivals.begin(), arrivals.end(), 1) == 3 * each);
  }
}

constexpr int uses_before_bias = weft::detail::biased_lock::uses_before_bias;

TEST_CASE("a biased lock keeps its favourite out once another thread has it") {
  if (!weft::detail::can_fence_all_threads()) return;
  weft::runtime runtime(steady(1));
  for (int round = 0; round < scaled(50); ++round) {
    weft::detail::biased_lock lock;
    long count = 0;
    std::atomic<int> biases = 0;
    // It wins the bias, loses it, and wins it again.
    auto favourite = runtime.go([&] {
      long own = 0;
      for (bool was_biased = false; biases < 2; ++own) {
        const std::lock_guard hold(lock);
        ++count;
        if (!std::exchange(was_biased, lock.is_biased()) && was_biased) ++biases;
      }
      return own;
    });
    spin_until([&] { return biases != 0; });
    bool ever_biased = false;
    for (int i = 0; i < 100; ++i) {
      const std::lock_guard hold(lock);
      ++count;
      ever_biased = ever_biased || lock.is_biased();
    }
    const long of_favourite = weft::wait(favourite);
    CHECK(count == of_favourite + 100);
    CHECK(!ever_biased);
  }
}

TEST_CASE("a lock is biased only to a thread of a runtime, and only ever to one") {
  weft::detail::biased_lock lock;
  const auto wins_bias = [&] {
    bool biased = false;
    for (int i = 0; i < 4 * uses_before_bias; ++i) {
      const std::lock_guard hold(lock);
      biased = biased || lock.is_biased();
    }
    return biased;
  };
  weft::runtime first(steady(2));
  weft::runtime second(steady(1));
  CHECK(!wins_bias());
  CHECK(first.run(wins_bias) == weft::detail::can_fence_all_threads());
  CHECK(!second.run(wins_bias));
}

TEST_CASE("a lock that two threads take in turns is not biased") {
  weft::detail::biased_lock lock;
  const auto wins_bias = [&] {
    for (int i = 0; i < uses_before_bias / 2; ++i) const std::lock_guard hold(lock);
    const std::lock_guard hold(lock);
    return lock.is_biased();
  };
  weft::runtime first(steady(1));
  weft::runtime second(steady(1));
  for (int turn = 0; turn < 8; ++turn) CHECK(!(turn % 2 == 0 ? first : second).run(wins_bias));
}

TEST_CASE_TEMPLATE("a thread may join in on a channel that one P has had to itself", T, flat,
                   tracked) {
  const channel<T> numbers(4);
  std::atomic<bool> warm = false;
  std::atomic<bool> joined = false;
  weft::runtime runtime(steady(1));
  auto sum = runtime.go([&]() -> task<int> {
    int total = 0;
    while (const auto got = co_await numbers.recv()) total += got->number();
    co_return total;
  });
  runtime.go([&]() -> task<> {
    for (int i = 0; !joined; ++i) {
      co_await numbers.send(T(0));
      if (i == uses_before_bias) warm = true;
    }
    numbers.close();
  });
  spin_until([&] { return warm.load(); });
  for (int i = 1; i <= 100; ++i) weft::wait(numbers.send(T(i)));
  joined = true;
  CHECK(weft::wait(sum) == 5050);
}

TEST_CASE_TEMPLATE("a receiver may destroy the channel as soon as it has its value", T, flat,
                   tracked) {
  weft::runtime runtime({.procs = 2});
  int sum = 0;
  for (int i = 0; i < scaled(2000); ++i) {
    auto numbers = std::make_unique<channel<T>>(i % 2);
    runtime.go([&to = *numbers]() -> task<> { co_await to.send(T(1)); });
    sum += weft::wait(numbers->recv()).value().number();
  }
  CHECK(sum == scaled(2000));
}

}  // namespace
