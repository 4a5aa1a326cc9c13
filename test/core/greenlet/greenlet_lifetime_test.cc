#include <doctest/doctest.h>

#include <atomic>
#include <latch>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include <weft/core/greenlet.h>
#include <weft/test/support/drive.h>
#include <weft/test/support/on_exit.h>
#include <weft/test/support/stackful.h>

namespace {

using weft::greenlet;
using weft::greenlet_error;
using weft::greenlet_exit;
using weft::test::on_exit;
using weft::test::to_parent;
using lines = std::vector<std::string>;

// A greenlet that is paused, and calls `unwound` when its stack is.
greenlet paused_with(std::invocable auto unwound) {
  greenlet made([unwound] {
    const on_exit guard(unwound);
    for (;;) to_parent();
  });
  made.switch_to();
  return made;
}

struct unraisable_errors {
  static void record(const std::exception_ptr& exception) noexcept {
    try {
      std::rethrow_exception(exception);
    } catch (const std::exception& error) {
      seen.emplace_back(error.what());
    } catch (const greenlet_exit&) {
      seen.emplace_back("greenlet_exit");
    }
  }
  unraisable_errors() { greenlet::set_unraisable_hook(record); }
  unraisable_errors(const unraisable_errors&) = delete;
  unraisable_errors& operator=(const unraisable_errors&) = delete;
  ~unraisable_errors() {
    greenlet::set_unraisable_hook(nullptr);
    seen.clear();
  }
  static inline lines seen;
};

TEST_CASE("dropping the last handle unwinds a greenlet and returns to the dropper") {
  lines order;
  greenlet victim = paused_with([&] { order.emplace_back("unwound"); });
  greenlet copy = victim;
  victim = {};
  CHECK(order.empty());
  greenlet([&] {
    copy = {};
    order.emplace_back("dropper");
  }).switch_to();
  CHECK(order == lines{"unwound", "dropper"});
}

TEST_CASE("dropping an unstarted greenlet destroys its body without running it") {
  const auto ran = std::make_shared<bool>(false);
  {
    const greenlet unused([ran] { *ran = true; });
  }
  CHECK((!*ran && ran.use_count() == 1));
}

TEST_CASE("a dropped greenlet lives on if it stores a new handle") {
  greenlet saved;
  greenlet phoenix([&] {
    try {
      to_parent();
    } catch (const greenlet_exit&) {
      saved = greenlet::current();
    }
    return to_parent();
  });
  phoenix.switch_to();
  greenlet([&] { phoenix = {}; }).switch_to();
  REQUIRE(saved);
  CHECK(saved.parent() == greenlet::current());
  CHECK(saved.switch_to(7).as<int>() == 7);
}

TEST_CASE("a child keeps its parent alive") {
  bool unwound = false;
  greenlet child([] {}, paused_with([&] { unwound = true; }));
  CHECK((child.parent() && !unwound));
  child = {};
  CHECK(unwound);
}

TEST_CASE("a long line of ancestors is freed without recursion") {
  const auto counted = std::make_shared<int>();
  greenlet({.stack_size = 64 << 10}, [&] {
    greenlet youngest([counted] {});
    for (int i = 0; i < 20'000; ++i) youngest = greenlet([] {}, youngest);
  }).switch_to();
  CHECK(counted.use_count() == 1);
}

TEST_CASE("a greenlet that drops its own last handle runs on until it switches away") {
  lines order;
  greenlet self;
  self = greenlet([&] {
    const on_exit guard([&] { order.emplace_back("unwound"); });
    self = {};
    order.emplace_back("running");
    greenlet::current().parent().switch_to(1);
  });
  CHECK(self.switch_to().as<int>() == 1);
  CHECK(order == lines{"running", "unwound"});
}

TEST_CASE("a drop during unwinding leaves the dropper's exception alone") {
  int uncaught = -1;
  const auto fail = [&] {
    const greenlet held = paused_with([&] { uncaught = std::uncaught_exceptions(); });
    throw std::out_of_range("the dropper's");
  };
  CHECK_THROWS_WITH(fail(), "the dropper's");
  CHECK(uncaught == 1);
}

TEST_CASE_FIXTURE(unraisable_errors, "an error that leaves a dropped greenlet is reported") {
  greenlet([] {
    try {
      to_parent();
    } catch (const greenlet_exit&) {
      throw std::out_of_range("while ending");
    }
  }).switch_to();
  CHECK(seen == lines{"while ending"});
}

void refuse_to_end(int times) {
  while (times-- > 0) try {
      for (;;) to_parent();
    } catch (const greenlet_exit&) {  // NOLINT(bugprone-empty-catch)
    }
  to_parent();
}

TEST_CASE_FIXTURE(unraisable_errors,
                  "a dropped greenlet that switches away is reported, and ends with its thread") {
  int unwound = 0;
  std::thread([&] {
    greenlet([&] {
      const on_exit guard([&] { ++unwound; });
      refuse_to_end(1);
    }).switch_to();
    CHECK(unwound == 0);
  }).join();
  CHECK(unwound == 1);
  REQUIRE(seen.size() == 1);
  CHECK(seen[0].find("switched away") != std::string::npos);
}

TEST_CASE_FIXTURE(unraisable_errors, "a greenlet that never ends is abandoned with its stack") {
  greenlet stubborn;
  std::thread([&] {
    stubborn = greenlet(refuse_to_end);
    stubborn.switch_to(1000);
  }).join();
  CHECK(stubborn.dead());
  REQUIRE(seen.size() == 1);
  CHECK(seen[0].find("abandoned") != std::string::npos);
}

TEST_CASE_FIXTURE(unraisable_errors, "a dropped greenlet may leave its dropper paused") {
  int unwound = 0;
  std::thread([&] {
    const greenlet main = greenlet::current();
    greenlet dropper([&] {
      const on_exit guard([&] { ++unwound; });
      greenlet([&] {
        const on_exit inner_guard([&] { ++unwound; });
        try {
          to_parent();
        } catch (const greenlet_exit&) {
          main.switch_to();
        }
      }).switch_to();
      to_parent();
    });
    dropper.switch_to();
    dropper = {};
    CHECK(unwound == 0);
  }).join();
  CHECK(unwound == 2);
}

TEST_CASE("a drop on another thread is carried out by the owner") {
  std::vector<std::thread::id> unwound_on;
  greenlet victim = paused_with([&] { unwound_on.push_back(std::this_thread::get_id()); });
  const greenlet other = paused_with([] {});
  std::thread([&] { victim = {}; }).join();
  CHECK(unwound_on.empty());
  other.switch_to();
  CHECK(unwound_on == std::vector{std::this_thread::get_id()});
}

TEST_CASE("handles outlive the thread that owned their greenlets") {
  int unwound = 0;
  const auto captured = std::make_shared<int>();
  greenlet paused;
  greenlet unstarted;
  std::thread([&] {
    paused = paused_with([&] { ++unwound; });
    unstarted = greenlet([captured] {});
  }).join();
  CHECK((unwound == 1 && captured.use_count() == 1));
  CHECK((paused.dead() && unstarted.dead() && paused.parent().dead()));
  CHECK_THROWS_WITH_AS(paused.switch_to(), doctest::Contains("has ended"), greenlet_error);
  paused = {};
  CHECK(unwound == 1);
}

weft::task<> leave_a_cycle(int& unwound) {
  const auto hold_forever = [&unwound](const greenlet& /*other*/) {
    const on_exit guard([&] { ++unwound; });
    to_parent();
  };
  const greenlet first(hold_forever);
  const greenlet second(hold_forever);
  first.switch_to(second);
  second.switch_to(first);
  co_return;
}

TEST_CASE("greenlets that hold each other are unwound when their G ends") {
  int unwound = 0;
  weft::test::drive(leave_a_cycle(unwound));
  CHECK(unwound == 2);
}

TEST_CASE("drops that race with the owner's switches and its end unwind each greenlet once") {
  constexpr int rounds = 100;
  constexpr int each_round = 4;
  std::atomic<int> unwound = 0;
  for (int round = 0; round < rounds; ++round) {
    std::vector<greenlet> handed;
    std::latch ready(2);
    std::thread owner([&] {
      for (int i = 0; i < each_round; ++i) handed.push_back(paused_with([&] { ++unwound; }));
      const greenlet shared = handed.back();
      ready.arrive_and_wait();
      for (int i = 0; i < round % 8; ++i) shared.switch_to();
    });
    ready.arrive_and_wait();
    while (!handed.empty()) {
      CHECK(!handed.back().parent().empty());
      handed.pop_back();
    }
    owner.join();
  }
  CHECK(unwound == rounds * each_round);
}

}  // namespace
