// Helpers for tests that need Gs to be parked in a known order.
#pragma once

#include <concepts>
#include <utility>

#include <weft/sched/executor/go.h>
#include <weft/test/support/runtime.h>

namespace weft::test {

// On one thread: lets the other Gs run until they park, if they wake each other only a few times.
inline task<> settle() {
  for (int turn = 0; turn < 8; ++turn) co_await yield();
}

template <std::invocable Body>
void on_one_thread(Body body) {
  run(std::move(body), one_thread);
}

template <class Error, awaitable A>
task<bool> throws(A&& awaited) {
  try {
    (void)co_await awaited;
  } catch (const Error&) {
    co_return true;
  }
  co_return false;
}

// Cancels a G, and tells whether that is what ended it.
template <returnable T>
task<bool> stop(join_handle<T>& running) {
  running.cancel();
  co_return co_await throws<cancelled>(running);
}

}  // namespace weft::test
