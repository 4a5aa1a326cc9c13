// The idle set, with no runtime around it.
#include <doctest/doctest.h>

#include <set>

#include <weft/sched/executor/internal/idle_set.h>

namespace {

using weft::detail::idle_set;
using state = idle_set::state;

constexpr auto has_work = [] { return true; };

TEST_CASE("one P is woken at a time, and one that has a thread comes first") {
  idle_set idle;
  CHECK_FALSE(idle.may_need_searcher());
  idle.add({3, state::free});
  idle.add({200, state::polling});
  CHECK(idle.may_need_searcher());
  CHECK(idle.claim(256, has_work).value_or(idle_set::member{}).index == 200);
  CHECK_FALSE(idle.take({200, state::polling}));
  CHECK_FALSE(idle.claim(256, has_work));

  idle.stop_searching();
  CHECK_FALSE(idle.second_look([] { return false; }));
  CHECK(idle.second_look(has_work));
  CHECK(idle.claim(256, has_work).value_or(idle_set::member{}).index == 3);
}

TEST_CASE("a P that is left out is not woken to search") {
  idle_set idle;
  idle.add({2, state::free});
  CHECK_FALSE(idle.claim(2, has_work));
  CHECK_FALSE(idle.has_searcher());
  CHECK(idle.count(2) == 0);
  CHECK(idle.take({2, state::free}));
}

TEST_CASE("no more than half of the busy Ps search") {
  idle_set idle;
  for (unsigned index = 4; index < 8; ++index) idle.add({index, state::free});
  CHECK(idle.start_searching(8));
  CHECK(idle.start_searching(8));
  CHECK_FALSE(idle.start_searching(8));
}

TEST_CASE("a search sees each busy P once, and no idle one, wherever it begins") {
  for (const unsigned count : {1U, 2U, 63U, 64U, 65U, 200U, 1024U}) {
    idle_set idle;
    std::multiset<unsigned> busy;
    for (unsigned index = 0; index < count; ++index) {
      if (index % 7 == 0)
        busy.insert(index);
      else
        idle.add({index, index % 2 == 0 ? state::free : state::polling});
    }
    for (unsigned random = 0; random < 2000; random += 37) {
      std::multiset<unsigned> seen;
      idle.find_busy(count, random, [&](unsigned index) { return seen.insert(index), false; });
      CHECK((seen == busy));
    }
  }
}

}  // namespace
