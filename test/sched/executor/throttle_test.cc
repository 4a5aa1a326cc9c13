// The throttle of computing Gs, on a clock of its own.
#include <doctest/doctest.h>

#include <array>
#include <vector>

#include <weft/sched/executor/internal/throttle.h>

namespace {

using namespace std::chrono_literals;
using namespace weft;
using namespace weft::detail;

struct idle_g final : routine {
  void step() noexcept override {}
};

struct closed_throttle {
  static constexpr throttle::site hot = 5, other = 7;

  closed_throttle() {
    limit.suspect(hot, now);
    CHECK(after(0ms, 2).empty());
    for (idle_g& each : gs) CHECK(limit.defer(each, hot));
  }
  std::vector<routine*> after(std::chrono::milliseconds time, std::size_t computing) {
    return limit.update(computing, 2, now += time);
  }

  throttle limit{10ms, 4};
  time_point now{1s};
  std::array<idle_g, 4> gs;
  idle_g newcomer;
};

TEST_CASE_FIXTURE(closed_throttle, "one long turn that is over gets no G deferred") {
  limit.suspect(other, now);
  CHECK(limit.defer(newcomer, other));
  limit.note_stop(other);
  CHECK(after(0ms, 2) == std::vector<routine*>{&newcomer});
  CHECK_FALSE(limit.defer(newcomer, other));
  limit.suspect(hot, now);
  limit.note_stop(hot);
  CHECK(limit.defer(newcomer, hot));
}

TEST_CASE_FIXTURE(closed_throttle, "only Gs from the site of a computing one are deferred") {
  CHECK_FALSE(limit.defer(newcomer, other));
  CHECK(limit.size() == 4);
  CHECK(after(90ms, 2).empty());
}

TEST_CASE_FIXTURE(closed_throttle, "room lets go the oldest and the newest, ever more at a time") {
  CHECK(after(1ms, 1) == std::vector<routine*>{&gs[0]});
  CHECK(after(1ms, 1) == std::vector<routine*>{&gs[3], &gs[1]});
  CHECK(after(1ms, 0).size() == 1);
  after(2s, 0);
  CHECK_FALSE(limit.is_active());
  CHECK_FALSE(limit.suspects(hot));
}

TEST_CASE_FIXTURE(closed_throttle, "while none ends, the rest are tried ever more rarely") {
  CHECK(after(100ms, 2) == std::vector<routine*>{&gs[3], &gs[2], &gs[1], &gs[0]});
  // The first computes too, and the others come back.
  after(10ms, 3);
  for (const int again : {2, 1, 0}) CHECK(limit.defer(gs[again], hot));
  CHECK(limit.defer(newcomer, hot));
  CHECK(after(200ms, 3) == std::vector<routine*>{&newcomer});
  CHECK_FALSE(limit.defer(newcomer, hot));
  CHECK(after(1700ms, 3).empty());
  CHECK(after(100ms, 3).size() == 3);
}

TEST_CASE_FIXTURE(closed_throttle, "at the ceiling none is tried") {
  after(1ms, 4);
  CHECK(after(1h, 4).empty());
}

}  // namespace
