#include <weft/sched/sync/spinlock.h>

#include <weft/sched/sync/internal/backoff.h>

namespace weft {

void spinlock::contend() noexcept {
  detail::backoff waiting;
  do {
    waiting.pause();
  } while (held_.load(std::memory_order_relaxed) ||
           held_.exchange(true, std::memory_order_acquire));
}

}  // namespace weft
