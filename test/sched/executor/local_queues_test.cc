// A P's queues, with no runtime around them.
#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <deque>
#include <functional>
#include <random>
#include <thread>
#include <vector>

#include <weft/sched/executor/internal/child.h>
#include <weft/sched/executor/internal/local_queues.h>
#include <weft/sched/executor/internal/time_slice.h>
#include <weft/test/support/sanitized.h>

namespace {

using namespace std::chrono_literals;
using namespace weft;
using namespace weft::detail;

// Each of `items` must be taken exactly once, by the owner or by one of two thieves.
void check_taken_once(const std::function<void(int*)>& push_and_pop,
                      const std::function<void()>& steal, const std::function<bool()>& empty) {
  std::vector<int> items(test::sanitized ? 20'000 : 200'000);
  {
    const auto thief = [&](const std::stop_token& stop) {
      while (!stop.stop_requested() || !empty()) steal();
    };
    const std::jthread first(thief);
    const std::jthread second(thief);
    for (int& each : items) push_and_pop(&each);
  }
  CHECK(std::ranges::count(items, 1) == items.size());
}

TEST_CASE("a run queue of four slots gives each item out once") {
  using queue_type = run_queue<int, 4>;
  queue_type queue;
  check_taken_once(
      [&](int* item) {
        while (!queue.push(item))
          if (int* const oldest = queue.pop(true)) ++*oldest;
      },
      [&] {
        std::array<int*, 4> room{};
        for (int* const each : queue.take(room, true)) ++*each;
      },
      [&] { return queue.size() == 0; });
}

TEST_CASE("a fork deque that grows from two slots gives each item out once") {
  child_deque<int, 2> deque;
  std::minstd_rand random(1);
  check_taken_once(
      [&](int* item) {
        deque.push(item);
        std::vector<int*> all;
        if (random() % 64 == 0) deque.take_all(all);
        for (int* const each : all) ++*each;
        for (auto pops = random() % 3; pops > 0; --pops)
          if (int* const newest = deque.pop(true)) ++*newest;
      },
      [&] {
        if (int* const oldest = deque.steal()) ++*oldest;
      },
      [&] { return deque.size() == 0; });
}

struct idle_g final : routine {
  void step() noexcept override {}
};

struct idle_child final : child_routine {
  void begin() noexcept {}
  void step() noexcept override {}
};

struct two_queues {
  global_queue global;
  local_queues mine{global, true};
  local_queues other{global, true};
  std::deque<idle_g> gs = std::deque<idle_g>(600);
};

TEST_CASE_FIXTURE(two_queues, "a slice runs the G just woken, and then the newest child") {
  mine.push(gs[0]);
  mine.push_child(gs[1]);
  mine.push_child(gs[2]);
  CHECK(mine.swap_next(&gs[3]) == nullptr);
  for (const int next : {3, 2, 1}) CHECK(mine.pop_in_slice() == &gs[next]);
  CHECK(mine.pop_in_slice() == nullptr);
  CHECK(mine.pop_oldest() == &gs[0]);
}

TEST_CASE_FIXTURE(two_queues, "a slice that is over goes to the back as one entry") {
  child_group group(false);
  std::array<idle_child, 2> children;
  for (idle_child& each : children) mine.push_child(*group.add(gs[3], nullptr, each));
  CHECK_FALSE(mine.end_slice(&gs[3], time_point()));
  mine.push(gs[0]);
  REQUIRE(mine.end_slice(&gs[3], time_point()));
  CHECK(mine.size() == 2);
  int seen = 0;
  mine.for_each([&](routine& /*each*/) { ++seen; });
  CHECK(seen == 4);

  CHECK(mine.pop_oldest() == &gs[0]);
  CHECK(other.steal_from(mine) == 1);
  bool began_early = true;
  CHECK(&other.resume_slice(*other.pop_oldest(), began_early) == &gs[3]);
  CHECK_FALSE(began_early);
  for (const int next : {1, 0}) CHECK(other.pop_in_slice() == &children[next]);
}

TEST_CASE_FIXTURE(two_queues, "a G that is woken waits for one expired slice, not for all") {
  for (int i = 0; i < 100; ++i) {
    mine.push(gs[i]);
    mine.end_slice(&gs[100 + i], time_point());
    mine.pop_oldest();
  }
  while (mine.pop_oldest() != nullptr) {
  }
  mine.admit_expired();
  mine.push(gs[500]);
  mine.admit_expired();
  CHECK(mine.size() > 10);
  CHECK(mine.pop_oldest() != &gs[500]);
  CHECK(mine.pop_oldest() == &gs[500]);
}

TEST_CASE_FIXTURE(two_queues,
                  "Gs go first after a stall, but not twice before the rest has a turn") {
  for (const int old : {0, 1}) mine.push(gs[old]);
  mine.put_first([&] { mine.push(gs[2]); });
  CHECK(mine.pop_oldest() == &gs[2]);
  mine.put_first([&] { mine.push(gs[3]); });
  CHECK(mine.pop_oldest() == &gs[0]);
  mine.put_first([&] { mine.push(gs[4]); });
  for (const int next : {4, 1, 3}) CHECK(mine.pop_oldest() == &gs[next]);
}

TEST_CASE_FIXTURE(two_queues, "paths that began early share one turn, however many there are") {
  mine.push(gs[0]);
  for (int i = 1; i <= 100; ++i) mine.end_slice(&gs[i], time_point(), true);
  int turns_of_first = 0;
  for (int turn = 0; turn < 300; ++turn) {
    routine* next = mine.pop_oldest();
    bool began_early = false;
    if (next->state.is_recalled()) next = &mine.resume_slice(*next, began_early);
    turns_of_first += next == &gs[0] ? 1 : 0;
    mine.end_slice(next, time_point(), began_early);
  }
  CHECK(turns_of_first > 50);
  for (bool began_early = false; mine.size() != 0;) {
    routine* const oldest = mine.pop_oldest();
    routine& left = oldest != nullptr ? *oldest : *mine.pop_expired();
    if (left.state.is_recalled()) mine.resume_slice(left, began_early);
  }
}

TEST_CASE_FIXTURE(two_queues, "children are overdue only while none of their group begins") {
  child_group group(false);
  std::array<idle_child, 4> children;
  std::vector<routine*> stack;
  for (idle_child& each : children) stack.push_back(group.add(gs[0], nullptr, each));
  overdue_children overdue;
  time_point now(1s);
  CHECK(overdue.take(stack, now, 0).empty());
  stack.pop_back();
  CHECK(overdue.take(stack, now += 1s, 0).empty());
  CHECK(overdue.take(stack, now += 19ms, 0).empty());
  CHECK(overdue.take(stack, now += 1ms, 1'000'000).empty());
  CHECK(overdue.take(stack, now, 0) ==
        std::vector<routine*>{&children[2], &children[1], &children[0]});
  CHECK(stack.empty());
}

TEST_CASE_FIXTURE(two_queues, "a G from the global queue is never sent back there") {
  global.push(std::array<routine*, 1>{&gs[0]});
  for (int i = 1; i <= 250; ++i) mine.push(gs[i]);
  REQUIRE(mine.refill(30, 1) != 0);
  for (int i = 251; i < 600; ++i) mine.push(gs[i]);
  global.for_each([&](routine& each) { CHECK(&each != &gs[0]); });
  CHECK(mine.size() + global.size() == 600);
}

TEST_CASE_FIXTURE(two_queues, "the global queue gives each taker its share, oldest first") {
  std::vector<routine*> all;
  for (int i = 0; i < 40; ++i) all.push_back(&gs[i]);
  global.push(all);
  local_queues::batch room;
  CHECK(std::ranges::equal(global.take(room, 4), std::span(all).first(11)));
  CHECK(
      std::ranges::equal(global.take(std::span(room).first(2), 1), std::span(all).subspan(11, 2)));
  CHECK(global.size() == 27);
  CHECK(global.locks_taken() == 3);
}

// Runs turns of one length until the slice is over, and gives how long that took.
std::chrono::nanoseconds run_slice(time_slice& slice, time_point& now,
                                   std::chrono::nanoseconds turn) {
  const time_point began = now;
  do {
    now += turn;
  } while (!slice.count_turn() || slice.skip_check() || !slice.is_over(now, 0));
  slice.begin_timed();
  return now - began;
}

TEST_CASE("slices are short, but as long as needed to match those with long turns") {
  time_slice slice;
  time_point now(1s);
  const auto brief = [&] { return run_slice(slice, now, 20ns); };
  brief();
  CHECK(brief() >= time_slice::shortest);
  CHECK(brief() < 2 * time_slice::shortest);
  for (int round = 0; round < 100; ++round) {
    CHECK(run_slice(slice, now, 2ms) == 2ms);
    CHECK(brief() >= 1ms);
  }
  for (int round = 0; round < 100; ++round) brief();
  CHECK(brief() < 2 * time_slice::shortest);
}

}  // namespace
