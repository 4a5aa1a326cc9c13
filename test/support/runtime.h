// Helpers for tests that run on a real runtime.
#pragma once

#include <atomic>
#include <chrono>
#include <concepts>
#include <stdexcept>
#include <thread>
#include <utility>

#include <weft/io/driver/runtime.h>
#include <weft/sched/executor/yield.h>
#include <weft/sched/time/sleep.h>
#include <weft/test/support/sanitized.h>

namespace weft::test {

// Gs share data freely, and run in a known order.
inline const options one_thread{.single_thread = true};

// Ps that are never taken from their Ms, however busy the machine is.
inline options steady(unsigned procs) {
  return {.procs = procs, .stall_limit = std::chrono::hours(1)};
}

// A repeat count, cut down where the build is many times slower.
constexpr int scaled(int count) { return sanitized ? count / 10 : count; }

inline sleep_operation forever() { return sleep(time_point::max()); }

// These two end with the test's time limit if the condition never holds.
template <std::predicate Condition>
task<> until(Condition holds) {
  while (!holds()) co_await sleep(std::chrono::microseconds(50));
}

// Keeps the thread, and in a G the M, busy.
template <std::predicate Condition>
void spin_until(Condition holds) {
  while (!holds()) std::this_thread::yield();
}

// Counts its destruction.
class tracer {
 public:
  explicit tracer(std::atomic<int>& destroyed) : destroyed_(&destroyed) {}
  tracer(tracer&& other) noexcept : destroyed_(std::exchange(other.destroyed_, nullptr)) {}
  ~tracer() {
    if (destroyed_ != nullptr) ++*destroyed_;
  }

 private:
  std::atomic<int>* destroyed_;
};

inline task<int> number(int value) { co_return value; }

inline task<> fail(const char* why) {
  throw std::runtime_error(why);
  co_return;
}

inline task<> hold_forever(tracer /*held*/) { co_await forever(); }

}  // namespace weft::test
