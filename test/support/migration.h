// Helpers for tests of Gs that change threads.
#pragma once

#include <unistd.h>

#include <atomic>
#include <concepts>
#include <thread>

#include <weft/io/driver/runtime.h>
#include <weft/sched/cancel/shield.h>
#include <weft/sched/executor/go.h>
#include <weft/sched/executor/yield.h>
#include <weft/sched/fiber/wait.h>

namespace weft::test {

// Runs `body` as a fiber, on two Ps.
decltype(auto) in_fiber(std::invocable auto body) {
  return run([&] { return go_fiber(body); }, {.procs = 2});
}

// Yields behind a G that keeps this thread busy, until another thread has stolen the caller.
inline task<> change_threads() {
  const pid_t before = gettid();
  while (gettid() == before) {
    std::atomic<bool> resumed = false;
    auto busy = go([&resumed, before] {
      while (gettid() == before && !resumed) std::this_thread::yield();
    });
    co_await shield(yield());
    resumed = true;
    co_await shield(busy);
  }
}

[[gnu::noinline]] inline void migrate() { wait(change_threads()); }

}  // namespace weft::test
