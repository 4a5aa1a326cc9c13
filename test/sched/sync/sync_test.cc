#include <doctest/doctest.h>

#include <array>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include <weft/core/task/attempt.h>
#include <weft/sched/cancel/scope.h>
#include <weft/sched/cancel/timeout.h>
#include <weft/sched/fiber/wait.h>
#include <weft/sched/sync/condition_variable.h>
#include <weft/sched/sync/shared_mutex.h>
#include <weft/sched/sync/wait_group.h>
#include <weft/test/support/parking.h>

namespace {

using namespace std::chrono_literals;
using namespace weft::test;
using weft::task;

TEST_CASE("an event releases all who wait, even if it is reset at once") {
  on_one_thread([]() -> task<> {
    weft::event flag;
    std::array<weft::join_handle<>, 3> waiting;
    for (auto& each : waiting) each = weft::go(flag.wait());
    co_await settle();
    CHECK(co_await stop(waiting[1]));
    CHECK(!waiting[0].done());
    flag.set();
    CHECK(flag.is_set());
    flag.reset();
    CHECK(!flag.is_set());
    co_await waiting[0];
    co_await waiting[2];
    CHECK(co_await throws<weft::timed_out>(weft::timeout(1ms, flag.wait())));
  });
}

TEST_CASE("a waiter may free what it waited for as soon as it is woken") {
  weft::runtime runtime({.procs = 2});
  int woken = 0;
  for (int i = 0; i < scaled(2000); ++i, ++woken) {
    auto flag = std::make_unique<weft::event>();
    runtime.go([&set = *flag] { set.set(); });
    if (i % 2 == 0)
      weft::wait(flag->wait());
    else
      spin_until([&] { return flag->is_set(); });
    flag.reset();

    auto group = std::make_unique<weft::wait_group>(1);
    runtime.go([&done = *group] { done.done(); });
    weft::wait(group->wait());
    group.reset();

    auto lock = std::make_unique<weft::mutex>();
    runtime.go([held = lock->try_lock()]() mutable { held.reset(); });
    weft::wait(lock->lock()).unlock();
  }
  CHECK(woken == scaled(2000));
}

TEST_CASE("an event may be destroyed under a G that is parked on it, or being cancelled") {
  weft::runtime runtime({.procs = 1, .stall_limit = 1h});
  for (int i = 0; i < scaled(1000); ++i) {
    auto flag = std::make_unique<weft::event>();
    auto waiting = runtime.go(flag->wait());
    runtime.run(settle());
    const bool early = i % 2 == 0;
    if (early) waiting.cancel();
    flag.reset();
    if (!early) waiting.cancel();
    CHECK_THROWS_AS(weft::wait(waiting), weft::cancelled);
  }
}

TEST_CASE("a wait group waits for its tickets, also those of Gs that are cancelled") {
  on_one_thread([]() -> task<> {
    weft::wait_group group;
    co_await group.wait();
    for (int use = 0; use < 2; ++use) {
      group.add();
      auto worker = weft::go([ticket = group.hold()] { return forever(); });
      auto waiting = weft::go(group.wait());
      group.done();
      co_await settle();
      CHECK(group.count() == 1);
      CHECK(!waiting.done());
      CHECK(co_await stop(worker));
      co_await waiting;
    }
  });
}

TEST_CASE("a semaphore serves in order, and a cancelled waiter lets those behind it through") {
  on_one_thread([]() -> task<> {
    weft::semaphore permits(2);
    auto greedy = weft::go(permits.acquire(4));
    auto modest = weft::go(permits.acquire(1));
    auto last = weft::go(permits.hold(3));
    co_await settle();
    permits.release();
    co_await settle();
    CHECK(!modest.done());
    CHECK(!permits.try_acquire());
    CHECK(co_await stop(greedy));
    co_await modest;
    CHECK(permits.available() == 2);
    CHECK(!last.done());
    permits.release();
    auto held = co_await last;
    CHECK(!permits.try_hold());
    held.release();
    held.release();
    CHECK(permits.try_hold(3));
    CHECK(permits.available() == 3);
  });
}

TEST_CASE("a mutex goes to its waiters in order, and not to a newcomer") {
  on_one_thread([]() -> task<> {
    weft::mutex lock;
    std::string order;
    const auto sign = [&](char name) -> task<> {
      const auto guard = co_await lock.lock();
      order += name;
    };
    auto guard = co_await lock.lock();
    weft::go(sign('a'));
    auto cancelled = weft::go(sign('b'));
    weft::go(sign('c'));
    co_await settle();
    CHECK(co_await stop(cancelled));
    guard.unlock();
    CHECK(!guard);
    CHECK(!lock.try_lock());
    co_await sign('d');
    CHECK(order == "acd");
    CHECK(lock.try_lock());
  });
}

TEST_CASE("readers share a shared_mutex, but do not overtake a writer") {
  on_one_thread([]() -> task<> {
    weft::shared_mutex lock;
    auto reading = co_await lock.lock_shared();
    CHECK(lock.try_lock_shared());
    CHECK(!lock.try_lock());
    auto writer = weft::go(lock.lock());
    auto first = weft::go(lock.lock_shared());
    auto second = weft::go(lock.lock_shared());
    co_await settle();
    CHECK(!writer.done());
    CHECK(!lock.try_lock_shared());
    reading.unlock();
    auto writing = co_await writer;
    co_await settle();
    CHECK(!first.done());
    writing.unlock();
    const auto one = co_await first;
    const auto other = co_await second;
  });
}

TEST_CASE("a lock excludes and is never lost, while timeouts race it") {
  weft::shared_mutex lock;
  int written = 0;
  std::atomic<int> writes = 0;
  std::atomic<int> torn = 0;
  const auto work = [&]() -> task<> {
    for (int i = 0; i < scaled(3000); ++i) {
      const bool writing = i % 3 == 0;
      const auto guard = co_await weft::attempt(
          weft::timeout(i % 50 * 1us, writing ? lock.lock() : lock.lock_shared()));
      if (!guard) continue;
      const int before = written;
      co_await weft::yield();
      if (written != before) ++torn;
      if (!writing) continue;
      written = before + 1;
      ++writes;
    }
  };
  weft::run(weft::with_scope([&](weft::scope& all) {
              for (int i = 0; i < 6; ++i) all.go(work);
            }),
            {.procs = 3});
  CHECK(torn == 0);
  CHECK(written == writes);
  CHECK(written > 0);
  CHECK(lock.try_lock());
}

TEST_CASE("a plain thread shares a mutex that one G has had to itself") {
  weft::mutex lock;
  long count = 0;
  std::atomic<bool> warm = false;
  std::atomic<bool> joined = false;
  weft::runtime runtime(steady(2));
  auto own = runtime.go([&]() -> task<long> {
    long turns = 0;
    for (; !joined; ++turns) {
      const auto guard = co_await lock.lock();
      if (++count == 2L * weft::detail::biased_lock::uses_before_bias) warm = true;
    }
    co_return turns;
  });
  spin_until([&] { return warm.load(); });
  for (int i = 0; i < 100; ++i) {
    const auto guard = weft::wait(lock.lock());
    ++count;
  }
  joined = true;
  const long of_g = weft::wait(own);
  CHECK(count == of_g + 100);
  CHECK_THROWS_AS(runtime.run([&] { (void)weft::wait(lock.lock()); }), std::logic_error);
  CHECK(lock.try_lock());
}

TEST_CASE("a cancelled condition wait ends with the lock, and uses up no notification") {
  on_one_thread([]() -> task<> {
    weft::mutex lock;
    weft::condition_variable changed;
    const auto wait = [&]() -> task<> {
      auto guard = co_await lock.lock();
      try {
        co_await changed.wait(guard);
      } catch (const weft::cancelled&) {
        CHECK(!lock.try_lock());
        throw;
      }
    };
    std::array<weft::join_handle<>, 5> waiting;
    for (auto& each : waiting) each = weft::go(wait);
    co_await settle();
    CHECK(co_await stop(waiting[4]));

    auto guard = co_await lock.lock();
    waiting[0].cancel();
    co_await settle();
    changed.notify_one();
    waiting[1].cancel();  // too late
    co_await settle();
    CHECK(!waiting[0].done());
    CHECK(!waiting[1].done());
    guard.unlock();
    CHECK(co_await throws<weft::cancelled>(waiting[0]));
    co_await waiting[1];
    co_await settle();
    CHECK(!waiting[2].done());
    changed.notify_all();
    co_await waiting[2];
    co_await waiting[3];
    CHECK(lock.try_lock());
  });
}

TEST_CASE("Gs take turns by a condition variable, and miss no notification") {
  constexpr int players = 4;
  constexpr int turns = scaled(2000);
  weft::mutex lock;
  weft::condition_variable changed;
  int turn = 0;
  const auto play = [&](int me) -> task<> {
    for (int i = 0; i < turns; ++i) {
      auto guard = co_await lock.lock();
      const auto mine = [&] { return turn % players == me; };
      if (me == 0)
        while (!mine()) (void)co_await weft::attempt(weft::timeout(5us, changed.wait(guard)));
      else
        co_await changed.wait(guard, mine);
      ++turn;
      if (i % 2 == 0) guard.unlock();
      changed.notify_all();
    }
  };
  weft::run(weft::with_scope([&](weft::scope& all) {
              for (int me = 0; me < players; ++me) all.go(play, me);
            }),
            {.procs = 3});
  CHECK(turn == players * turns);
}

TEST_CASE("misuse of a lock or a count is an error, and changes nothing") {
  weft::wait_group group(1);
  CHECK_THROWS_WITH_AS(group.add(-2), doctest::Contains("than was added"), std::logic_error);
  CHECK_THROWS_WITH_AS(group.add(PTRDIFF_MAX), doctest::Contains("overflow"), std::logic_error);
  CHECK(group.count() == 1);

  CHECK_THROWS_AS(weft::semaphore(-1), std::logic_error);
  weft::semaphore permits(1);
  CHECK_THROWS_AS((void)permits.acquire(-1), std::logic_error);
  CHECK_THROWS_AS(permits.release(-1), std::logic_error);
  CHECK_THROWS_AS(permits.release(PTRDIFF_MAX), std::logic_error);
  CHECK(permits.available() == 1);

  weft::mutex lock;
  weft::condition_variable changed;
  auto guard = lock.try_lock().value();
  guard.unlock();
  CHECK_THROWS_WITH_AS((void)changed.wait(guard), doctest::Contains("no lock"), std::logic_error);
}

}  // namespace
