// Helpers for tests that run on a real runtime.
#pragma once

#include <atomic>
#include <chrono>
#include <concepts>
#include <cstdio>
#include <cstdlib>
#include <source_location>
#include <stdexcept>
#include <thread>
#include <utility>

#include <weft/io/driver/runtime.h>
#include <weft/sched/executor/when_all.h>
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

// Ends the test with a dump, where it would otherwise hang.
class time_to_wait {
 public:
  explicit time_to_wait(std::source_location at) : at_(at) {}

  void check() const {
    if (std::chrono::steady_clock::now() < end_) return;
    (void)std::fprintf(stderr, "%s:%u: the condition never held\n", at_.file_name(), at_.line());
    try {
      (void)std::fputs(dump().c_str(), stderr);
    } catch (const std::logic_error& outside_runtime) {
      (void)std::fprintf(stderr, "%s\n", outside_runtime.what());
    }
    std::abort();
  }

 private:
  std::source_location at_;
  time_point end_ = std::chrono::steady_clock::now() + std::chrono::seconds(90);
};

template <std::predicate Condition>
task<> until(Condition holds, std::source_location at = std::source_location::current()) {
  for (const time_to_wait limit(at); !holds(); limit.check())
    co_await sleep(std::chrono::microseconds(50));
}

// Keeps the thread, and in a G the M, busy.
template <std::predicate Condition>
void spin_until(Condition holds, std::source_location at = std::source_location::current()) {
  for (const time_to_wait limit(at); !holds(); limit.check()) std::this_thread::yield();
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

inline task<long> fib(int n) {
  if (n < 2) co_return n;
  const auto [a, b] = co_await when_all(fib(n - 1), fib(n - 2));
  co_return a + b;
}

inline task<> hold_forever(tracer /*held*/) { co_await forever(); }

}  // namespace weft::test
