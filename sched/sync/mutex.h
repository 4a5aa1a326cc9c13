// mutex: a lock that parks the G and not its thread, and may be held across any wait.
//
//   const auto guard = co_await table_lock.lock();
//
// Gs get it in the order in which they asked. It is not recursive: a G that locks it twice waits
// for itself. lock() is an arm of select().
//
// Cancellation: lock() throws `cancelled`, without the lock.
// Threads: any G or thread may lock it, and a guard may be moved to another.
// Lifetimes: it must outlive its guards. Its last holder may destroy it as soon as it has unlocked.
#pragma once

#include <optional>

#include <weft/core/internal/misuse.h>
#include <weft/sched/sync/semaphore.h>

namespace weft {

class condition_variable;

class mutex {
 public:
  class [[nodiscard("the mutex is unlocked when its guard goes")]] guard
      : public detail::held_permits {
   public:
    using held_permits::held_permits;
    // Unlocks early. May be repeated.
    void unlock() noexcept { release(); }

   private:
    friend condition_variable;
  };

  detail::permit_operation<guard> lock() noexcept { return {turn_, 1}; }
  [[nodiscard]] std::optional<guard> try_lock() { return detail::try_hold<guard>(turn_, 1); }
  void unlock() WEFT_MISUSE("its guard unlocks it: write auto guard = co_await mutex.lock()");

 private:
  semaphore turn_{1};
};

}  // namespace weft
