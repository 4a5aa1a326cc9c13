// Items cross between the Gs of a concurrent stage in batches, and nobody can tell.
#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <random>
#include <set>
#include <stdexcept>
#include <vector>

#include <weft/core/task/attempt.h>
#include <weft/io/sim/doctest.h>
#include <weft/sched/executor/task_local.h>
#include <weft/sched/pipeline.h>
#include <weft/sched/sync/event.h>
#include <weft/test/support/parking.h>
#include <weft/test/support/stage_reader.h>
#include <weft/test/support/tracked.h>

namespace {

using namespace weft;        // NOLINT(*-using-namespace)
using namespace weft::test;  // NOLINT(*-using-namespace)
using namespace std::chrono_literals;

void compute_for(std::chrono::nanoseconds time) {
  const auto end = std::chrono::steady_clock::now() + time;
  while (std::chrono::steady_clock::now() < end) {
  }
}

// How fast one part of a pipeline is: now and then it computes, yields or sleeps.
struct tempo {
  explicit tempo(std::mt19937& random)
      : period(std::array{1, 7, 150, endless}.at(random() % 4)), how(random() % 5) {}

  task<int> operator()(int item) const {
    if (item % period != period - 1) co_return item;
    if (how == 0 && period != 1) co_await sleep(20us);
    if (how == 1) co_await yield();
    if (how > 1) compute_for(how * how * 200ns);
    co_return item;
  }

  int period;
  unsigned how;
};

enum class ending : std::uint8_t { exhausted, stopped, cancelled, failed };

struct scenario {
  explicit scenario(std::mt19937 random)
      : producer(random),
        call(random),
        reader(random),
        stage(kinds.at(random() % kinds.size())),
        size(std::array{1, 2, 5, 64, 700}.at(random() % 5)),
        count(static_cast<int>(1 + random() % 1500)),
        last(static_cast<int>(random() % count)),
        end(static_cast<ending>(random() % 4)) {}

  [[nodiscard]] bool maps() const { return stage == kind::ordered || stage == kind::unordered; }

  task<> read(const channel<int>& items, numbers& got, event& reached) const {
    const consumer more = [&](int item) -> task<bool> {
      got.push_back(item);
      const bool is_last = std::ssize(got) == last + 1;
      if (is_last) reached.set();
      if (is_last && end == ending::failed) throw std::range_error("consumer");
      co_await shield(reader(item));
      co_return !is_last || end != ending::stopped;
    };
    // filter() keeps an item's receipt, so it can go back.
    const consumer unhurried = [&](int item) -> task<bool> {
      co_await shield(producer(item));
      co_return true;
    };
    stream input = from_channel(items) | filter(unhurried);
    const order delivery = stage == kind::ordered ? order::as_given : order::as_finished;
    if (maps())
      co_await read_mapped(std::move(input), size, call, delivery, more);
    else
      co_await read_through(stage, stage == kind::batch ? size : size - 1, std::move(input), more);
  }

  tempo producer, call, reader;
  kind stage;
  int size, count, last;
  ending end;
};

TEST_CASE("at any tempo, each item is delivered once, or goes back in order, or is reported") {
  std::atomic<std::size_t> dropped = 0;
  const auto count_dropped = [&](std::string_view /*context*/, const std::exception_ptr& error) {
    try {
      std::rethrow_exception(error);
    } catch (const items_dropped& lost) {
      dropped += lost.count();
    }
  };
  const auto check = [&](const scenario plan) -> task<> {
    const channel<int> items(plan.count);
    for (const int item : first(plan.count)) REQUIRE(items.try_send(item));
    items.close();
    dropped = 0;
    numbers got;
    event reached;
    auto reading = go(attempt(plan.read(items, got, reached)));
    co_await reached.wait();
    if (plan.end == ending::cancelled) reading.cancel();
    try {
      const result<> outcome = co_await reading;
      REQUIRE(static_cast<bool>(outcome) == (plan.end != ending::failed));
    } catch (const cancelled&) {
      REQUIRE(plan.end == ending::cancelled);
    }

    numbers rest;
    while (const auto item = items.try_recv()) rest.push_back(*item);
    const numbers all = first(plan.count);
    REQUIRE(std::equal(rest.rbegin(), rest.rend(), all.rbegin()));
    if (plan.stage == kind::unordered) std::ranges::sort(got);
    REQUIRE(std::ranges::adjacent_find(got) == got.end());
    if (plan.stage != kind::unordered) REQUIRE(got == first(static_cast<int>(got.size())));
    if (plan.end == ending::exhausted) REQUIRE(got == all);
    REQUIRE(std::cmp_less_equal(dropped.load(), plan.maps() ? plan.size : 0));
    // The rest of a batch that was given to flat_map is that function's.
    const auto missing = plan.count - std::ssize(got) - std::ssize(rest) - dropped;
    REQUIRE(std::cmp_less(missing, plan.stage == kind::batch ? plan.size : 1));
  };
  for (const unsigned procs : {1, 2, 4}) {
    runtime threads({.procs = procs, .on_error = count_dropped});
    for (int seed = 0; seed < scaled(200); ++seed) {
      CAPTURE(procs);
      CAPTURE(seed);
      threads.run(check(scenario(std::mt19937(seed))));
    }
  }
}

WEFT_SIM_TEST_CASE("after a burst, a slow source's items come one by one and at once") {
  const auto slowing = []() -> stream {
    for (int i = 0; i < 303; ++i) {
      if (i >= 300) co_await sleep(1s);
      co_yield i;
    }
  };
  for (const kind stage : kinds) {
    const time_point began = now();
    int count = 0;
    co_await read_through(stage, 64, slowing(), [&](int item) -> task<bool> {
      CHECK(now() - began <= std::max(item - 299, 0) * 1s + 1ms);
      ++count;
      co_return true;
    });
    CHECK(count == 303);
  }
}

WEFT_SIM_TEST_CASE("a stage runs as far ahead as it may, each time that an item is taken") {
  for (const int size : {1, 3, 200}) {
    for (const kind stage : {kind::buffer, kind::ordered, kind::unordered}) {
      probe seen;
      int taken = 0;
      co_await read_through(stage, size, source(seen, endless), [&](int) -> task<bool> {
        co_await sleep(1s);
        CHECK(seen.made - ++taken == size + (stage == kind::buffer ? 1 : 0));
        co_return taken < 5;
      });
    }
  }
}

TEST_CASE("an item crosses to another P while its source computes the next") {
  on_two_ps([]() -> task<> {
    for (const kind stage : kinds) {
      std::atomic<int> taken = 0;
      const auto lockstep = [&]() -> stream {
        for (int i = 0; i < 1003; ++i) {
          if (i > 1000) spin_until([&] { return taken == i; });
          co_yield i;
        }
      };
      co_await read_through(stage, 64, lockstep(), [&](int) -> task<bool> { co_return ++taken; });
      CHECK(taken == 1003);
    }
  });
}

TEST_CASE("after many brief calls, those that block still run side by side") {
  for (const unsigned procs : {1, 2}) {
    std::atomic<int> blocked = 0;
    const mapping last_four_meet = [&](int item) -> task<int> {
      if (item >= 5000) ++blocked;
      if (item >= 5000) spin_until([&] { return blocked == 4; });
      co_return item;
    };
    probe seen;
    numbers got;
    run(read_mapped(source(seen, 5004), 4, last_four_meet, order::as_given, keeping(got)),
        {.procs = procs});
    CHECK(got == first(5004));
  }
}

TEST_CASE("a G that makes long calls which never wait lets others run between them") {
  on_one_thread([]() -> task<> {
    int rounds = 0;
    const auto count_rounds = [&]() -> task<> {
      for (;; ++rounds) co_await yield();
    };
    std::set<std::pair<const strand*, int>> turns;
    const mapping slow = [&](int item) -> task<int> {
      compute_for(200us);
      turns.emplace(detail::current_strand(), rounds);
      co_return item;
    };
    probe seen;
    numbers got;
    co_await when_any(read_mapped(source(seen, 64), 16, slow, order::as_given, keeping(got)),
                      count_rounds());
    CHECK(turns.size() == 64);
  });
}

TEST_CASE("a call begins with the task_locals of its item, and not those of the call before") {
  on_two_ps([]() -> task<> {
    task_local<int> label(-1);
    const auto labelled = [&]() -> stream {
      for (int i = 0; i < 500; ++i) {
        if (i >= 250) label.set(i);
        co_yield i;
      }
    };
    const mapping check_label = [&](int item) -> task<int> {
      CHECK(label.get() == (item >= 250 ? item : -1));
      label.set(-2);
      co_return item;
    };
    numbers got;
    co_await read_mapped(labelled(), 3, check_label, order::as_given, keeping(got));
    CHECK(got == first(500));
  });
}

TEST_CASE("items that are left in a queue are destroyed, and none is copied") {
  on_two_ps([]() -> task<> {
    tracked::copies = 0;
    const auto make = [](int number) { return tracked(number); };
    const int sum =
        co_await (first(5000) | map(make) | buffer(endless) | batch(300, 1h) | take(2) |
                  reduce(0, [](int total, auto items) { return total + items.back().number(); }));
    CHECK(sum == 299 + 599);
    CHECK(tracked::alive == 0);
    CHECK(tracked::copies == 0);
  });
}

}  // namespace
