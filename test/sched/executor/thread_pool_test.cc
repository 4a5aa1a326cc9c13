// The pool of threads, the queue of calls, and what is known of a thread, with no runtime.
#include <doctest/doctest.h>
#include <unistd.h>

#include <atomic>
#include <deque>
#include <latch>
#include <thread>

#include <weft/sched/executor/internal/call_queue.h>
#include <weft/sched/executor/internal/thread_activity.h>
#include <weft/sched/executor/internal/thread_pool.h>
#include <weft/test/support/runtime.h>

namespace {

using namespace std::chrono_literals;
using namespace weft;
using namespace weft::detail;
using test::spin_until;

struct counting_pool {
  struct counting_worker final : worker {
    explicit counting_worker(counting_pool& of) : of(of) {}
    void work() noexcept override {
      while (of.pool.add_spare(*this) && (++of.sleeps, of.pool.sleep(*this))) {
      }
    }
    counting_pool& of;
  };

  explicit counting_pool(std::chrono::nanoseconds idle_time)
      : pool(3, idle_time, [this]() -> worker& { return workers.emplace_back(*this); }) {}
  ~counting_pool() {
    pool.stop();
    pool.join();
    CHECK(counts().threads == 0);
    CHECK(pool.take(true) == nullptr);
  }
  statistics counts() {
    statistics sum;
    pool.add_counts_to(sum);
    return sum;
  }
  void start_three() {
    const std::array taken{pool.take(true), pool.take(true), pool.take(true)};
    CHECK(pool.take(true) == nullptr);
    for (worker* const each : taken) each->signal.unpark();
  }

  std::deque<counting_worker> workers;
  std::atomic<int> sleeps = 0;
  thread_pool pool;
};

TEST_CASE("a pool starts threads up to its limit, and uses its spares again") {
  counting_pool three(1h);
  CHECK(three.pool.take(false) == nullptr);
  three.start_three();
  spin_until([&] { return three.sleeps == 3; });
  three.start_three();
  CHECK(three.counts().threads_started == 3);
}

TEST_CASE("surplus threads retire, and their workers serve later ones") {
  counting_pool three(1ms);
  three.pool.keep(3);
  three.start_three();
  spin_until([&] { return three.sleeps == 3; });
  three.pool.keep(1);
  spin_until([&] { return three.counts().threads == 1; });
  CHECK(three.counts().threads_retired == 2);
  three.start_three();
  CHECK(three.workers.size() == 3);
}

struct unstarted_call final : waiter {
  bool enlist() override { return false; }
  bool withdraw() noexcept override { return false; }
};

TEST_CASE("calls past the limit wait in order, and can be withdrawn until they begin") {
  call_queue calls;
  std::array<unstarted_call, 4> each;
  CHECK(calls.begin(each[0], 0));
  CHECK_FALSE(calls.put_back(each[0]));
  for (const int queued : {1, 2, 3}) CHECK_FALSE(calls.begin(each[queued], 1));
  CHECK_FALSE(calls.has_next(1));
  CHECK(calls.withdraw(each[1]));
  CHECK(calls.next(1, 1) == &each[2]);
  CHECK_FALSE(calls.withdraw(each[2]));
  CHECK(calls.next(0, 2) == &each[3]);
  CHECK(calls.empty());
}

TEST_CASE("a thread that spins counts as computing, and one that waits does not") {
  std::atomic<pid_t> id = 0;
  std::atomic<bool> spins = true;
  std::latch release(1);
  const std::jthread watched([&] {
    id = gettid();
    while (spins.load(std::memory_order_relaxed)) {
    }
    release.wait();
  });
  spin_until([&] { return id != 0; });
  thread_activity activity;
  const auto now = std::chrono::steady_clock::now;
  spin_until([&] { return activity.has_run(id, now()); });
  CHECK(activity.is_computing(id, now(), false));
  spins = false;
  spin_until([&] { return !activity.is_computing(id, now(), false); });
  release.count_down();
}

}  // namespace
