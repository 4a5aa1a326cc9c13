// Helpers for tests of what an operation throws.
#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include <weft/io/sim.h>
#include <weft/sched/executor/go.h>
#include <weft/test/support/runtime.h>

namespace weft::test {

inline task<> fail_when_cancelled(const char* why) {
  try {
    co_await forever();
  } catch (const cancelled&) {
    throw std::runtime_error(why);
  }
}

// The messages of what a task throws, the later errors included.
inline task<std::string> errors_of(task<> work) {
  std::string all;
  try {
    co_await work;
  } catch (const cancelled&) {
    all = "cancelled";
  } catch (const std::exception& first) {
    all = first.what();
    for (const auto& later : later_errors()) {
      try {
        std::rethrow_exception(later);
      } catch (const std::exception& error) {
        all += std::string(", ") + error.what();
      }
    }
  }
  co_return all;
}

// The same, in a G that is cancelled once it waits.
inline std::string errors_when_cancelled(task<> work) {
  return sim::run([&]() -> task<std::string> {
    auto handle = go(errors_of(std::move(work)));
    // Virtual time passes only when every G waits.
    co_await sleep(std::chrono::nanoseconds(1));
    handle.cancel();
    co_return co_await handle;
  });
}

task<> as_task(awaitable auto awaited) { (void)co_await awaited; }

}  // namespace weft::test
