#include <weft/sched/spinlock.h>

#include <chrono>
#include <thread>

#include <weft/sched/internal/fence.h>

namespace weft {

// The holder may have been preempted, and may have a lower priority than the waiter: so spin, then
// yield, then sleep.
void spinlock::contend() noexcept {
  constexpr int spins = 8;
  constexpr int yields = 64;
  detail::spin(32);
  for (int tries = 0;
       held_.load(std::memory_order_relaxed) || held_.exchange(true, std::memory_order_acquire);
       tries += tries < yields ? 1 : 0) {
    if (tries < spins)
      detail::spin(32);
    else if (tries < yields)
      std::this_thread::yield();
    else
      std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
}

}  // namespace weft
