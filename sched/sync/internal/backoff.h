// How a thread waits for another to leave a section of a few instructions.
#pragma once

#include <chrono>
#include <thread>

#include <weft/sched/sync/internal/fence.h>

namespace weft::detail {

// The other may have been preempted, and may have a lower priority: so spin, then yield, then
// sleep.
class backoff {
 public:
  void pause() noexcept {
    // About a microsecond. Looking sooner would take the cache line from a thread that is using it,
    // and two threads would then do less than one.
    if (pauses_ < spins)
      spin(32);
    else if (pauses_ < yields)
      std::this_thread::yield();
    else
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    if (pauses_ < yields) ++pauses_;
  }

 private:
  static constexpr int spins = 12;
  static constexpr int yields = 64;
  int pauses_ = 0;
};

}  // namespace weft::detail
