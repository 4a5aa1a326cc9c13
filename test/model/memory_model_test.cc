// The executor's own queues and protocols under the C++ memory model, explored by Relacy.
//
// Their headers are compiled with Relacy's atomics in place of the standard ones. Each case must
// pass, and must then fail with its fences or its orderings taken away.
#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <concepts>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <optional>
#include <span>
#include <sstream>
#include <vector>

#include <weft/sched/sync/internal/fence.h>

// Not relacy.hpp, whose macros would rewrite `new` and the names of the orderings.
// clang-format off
#include <relacy/base.hpp>
#include <relacy/context.hpp>
#include <relacy/context_base_impl.hpp>
#include <relacy/atomic_fence.hpp>
#include <relacy/atomic.hpp>
#include <relacy/var.hpp>
#include <relacy/test_suite.hpp>
#include <relacy/stdlib/mutex.hpp>
#include <relacy/stdlib/condition_variable.hpp>
#include <relacy/stdlib/semaphore.hpp>
#include <relacy/stdlib/event.hpp>
// clang-format on
#undef assert
#undef errno

// Relacy replaces only the unsized one.
// NOLINTNEXTLINE(misc-new-delete-overloads)
void operator delete(void* block, std::size_t /*size*/) noexcept { operator delete(block); }

namespace model {

enum class weakening : std::uint8_t { none, no_fences, all_relaxed };
weakening weakened = weakening::none;

rl::memory_order translate(std::memory_order order) {
  if (weakened == weakening::all_relaxed) return rl::mo_relaxed;
  switch (order) {
    case std::memory_order_relaxed: return rl::mo_relaxed;
    case std::memory_order_acquire: return rl::mo_acquire;
    case std::memory_order_release: return rl::mo_release;
    case std::memory_order_acq_rel: return rl::mo_acq_rel;
    default: return rl::mo_seq_cst;
  }
}

void fence() {
  if (weakened == weakening::none) rl::atomic_thread_fence(rl::mo_seq_cst, RL_INFO);
}

template <std::regular T>
class atomic {
  using order = std::memory_order;
  static constexpr order strongest = std::memory_order_seq_cst;

 public:
  atomic() : atomic(T{}) {}
  explicit atomic(T first) { value_.store(first, rl::mo_relaxed, RL_INFO); }

  [[nodiscard]] T load(order how = strongest) const { return value_.load(translate(how), RL_INFO); }
  void store(T next, order how = strongest) { value_.store(next, translate(how), RL_INFO); }
  T exchange(T next, order how = strongest) {
    return value_.exchange(next, translate(how), RL_INFO);
  }
  bool compare_exchange_strong(T& seen, T next, order how = strongest) {
    return value_.compare_exchange_strong(seen, next, translate(how), RL_INFO);
  }
  bool compare_exchange_weak(T& seen, T next, order how = strongest) {
    return value_.compare_exchange_weak(seen, next, translate(how), RL_INFO);
  }
  T fetch_add(T by, order how = strongest) { return value_.fetch_add(by, translate(how), RL_INFO); }
  T fetch_sub(T by, order how = strongest) { return value_.fetch_sub(by, translate(how), RL_INFO); }
  T fetch_or(T by, order how = strongest) { return value_.fetch_or(by, translate(how), RL_INFO); }
  T fetch_and(T by, order how = strongest) { return value_.fetch_and(by, translate(how), RL_INFO); }

 private:
  rl::atomic<T> value_;
};

}  // namespace model

namespace std {
template <class T>
using model_atomic = model::atomic<T>;  // NOLINT(cert-dcl58-cpp)
}  // namespace std

// NOLINTBEGIN(readability-identifier-naming)
#define atomic model_atomic
#define full_fence model::fence
// NOLINTEND(readability-identifier-naming)
#include <weft/sched/executor/internal/child_deque.h>
#include <weft/sched/executor/internal/idle_set.h>
#include <weft/sched/executor/internal/park_state.h>
#include <weft/sched/executor/internal/run_queue.h>
#undef atomic

namespace {

using namespace weft::detail;

// Relacy reports a race on it unless whoever takes an item sees what was written before the push.
struct item {
  void fill() { takers(RL_INFO) = 0; }
  void take() { takers(RL_INFO) = takers(RL_INFO) + 1; }
  rl::var<int> takers;
};

template <std::size_t Count>
void check_taken_once(std::array<item, Count>& items) {
  for (item& each : items) RL_ASSERT(each.takers(RL_INFO) == 1);
}

struct run_queue_case : rl::test_suite<run_queue_case, 3> {
  void take(bool half) {
    std::array<item*, 2> room{};
    for (item* const each : queue.take(room, half)) each->take();
  }
  void thread(unsigned index) {
    if (index != 0) return take(true);
    for (item& each : items) {
      each.fill();
      while (!queue.push(&each))
        if (item* const oldest = queue.pop(true)) oldest->take();
    }
    take(false);
  }
  void after() { check_taken_once(items); }

  run_queue<item, 2> queue;
  std::array<item, 5> items;
};

struct child_deque_case : rl::test_suite<child_deque_case, 3> {
  void thread(unsigned index) {
    if (index != 0) {
      for (int tries = 0; tries < 2; ++tries)
        if (item* const oldest = deque.steal()) oldest->take();
      return;
    }
    for (item& each : items) {
      each.fill();
      deque.push(&each);
    }
    if (deque.take_back(items.back(), true)) items.back().take();
    if (item* const newest = deque.pop(true)) newest->take();
    std::vector<item*> rest;
    deque.take_all(rest);
    for (item* const each : rest) each->take();
  }
  void after() { check_taken_once(items); }

  child_deque<item, 2> deque;
  std::array<item, 4> items;
};

// A G parks, while its source wakes it and another thread cancels it.
struct park_case : rl::test_suite<park_case, 3> {
  void before() { resumes(RL_INFO) = 0; }
  // The source and the waiter's withdrawal race for this.
  bool claim() { return !claimed.exchange(true, std::memory_order_relaxed); }
  void settle() {
    const auto withdraws = [&] {
      withdrawn = cancelled.load(std::memory_order_relaxed) && claim();
      return withdrawn;
    };
    if (!state.try_park() && state.settle(withdraws)) resume();
  }
  void resume() {
    RL_ASSERT(frame(RL_INFO) == 1 && (withdrawn || value(RL_INFO) == 2));
    resumes(RL_INFO) = resumes(RL_INFO) + 1;
  }
  void thread(unsigned index) {
    if (index == 0) {
      frame(RL_INFO) = 1;
      settle();
    } else if (index == 1 && has_source && claim()) {
      value(RL_INFO) = 2;
      if (state.wake()) resume();
    } else if (index == 2) {
      cancelled.store(true, std::memory_order_relaxed);
      if (state.interrupt()) settle();
    }
  }
  void after() { RL_ASSERT(resumes(RL_INFO) == 1); }

  park_state state;
  const bool has_source = rl::rand(2) == 0;
  model::atomic<bool> claimed, cancelled;
  bool withdrawn = false;
  rl::var<int> frame, value, resumes;
};

// Two Ms go idle, one of them searching, while a third queues a G. One of the two must be woken.
struct wake_up_case : rl::test_suite<wake_up_case, 3> {
  void before() { RL_ASSERT(idle.start_searching(3)); }
  void thread(unsigned index) {
    const auto has_work = [&] { return queued.load(std::memory_order_relaxed); };
    bool wakes = false;
    if (index == 2) {
      queued.store(true, std::memory_order_relaxed);
      model::fence();
      wakes = idle.may_need_searcher();
    } else {
      idle.add({index, index == 0 ? idle_set::state::free : idle_set::state::polling});
      if (index == 0) idle.stop_searching();
      wakes = idle.second_look(has_work);
    }
    if (wakes && idle.claim(3, has_work)) ++woken;
  }
  void after() const { RL_ASSERT(woken == 1); }

  idle_set idle;
  model::atomic<bool> queued;
  int woken = 0;
};

template <class Case>
  requires requires(Case& each) { each.thread(0U); }
bool holds(const char* name, model::weakening breaks_it) {
  bool right = true;
  for (const model::weakening each : {model::weakening::none, breaks_it}) {
    model::weakened = each;
    std::ostringstream history;
    rl::test_params settings;
    settings.iteration_count = 200'000;
    settings.output_stream = settings.progress_stream = &history;
    const bool passed = rl::simulate<Case>(settings);
    if (passed == (each == model::weakening::none)) continue;
    std::printf("%s %s\n%s", name, passed ? "passes when weakened" : "fails",
                history.str().c_str());
    right = false;
  }
  return right;
}

}  // namespace

int main() {
  using enum model::weakening;
  const std::array verdicts{holds<run_queue_case>("run_queue", all_relaxed),
                            holds<child_deque_case>("child_deque", no_fences),
                            holds<park_case>("park_state", all_relaxed),
                            holds<wake_up_case>("idle_set", no_fences)};
  return std::ranges::count(verdicts, false) == 0 ? 0 : 1;
}
