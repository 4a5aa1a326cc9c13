// condition_variable: lets the holder of a mutex or a shared_mutex wait for a change in what that
// protects.
//
//   auto guard = co_await lock.lock();
//   co_await changed.wait(guard, [&] { return !jobs.empty(); });
//
// wait() unlocks, and locks again before it ends, however it ends. Gs are notified oldest first and
// never without cause, but another G may get the lock in between: test the condition again.
//
// Cancellation: wait() throws `cancelled` once it has the lock back. It uses up no notification.
// Threads: any G or thread may notify, with or without the lock.
// Lifetimes: it may be destroyed once its waiters have been notified.
// Misuse: waiting with a guard that holds no lock throws std::logic_error.
#pragma once

#include <concepts>

#include <weft/core/task/task.h>
#include <weft/sched/sync/mutex.h>

namespace weft {

class condition_variable {
 public:
  class [[nodiscard("it must be awaited")]] wait_operation final : public waiter {
   public:
    result<> finish() noexcept { return gave_up_ ? failure::cancellation() : outcome(); }
    [[nodiscard]] const char* waits_for() const noexcept override { return "a condition_variable"; }

   private:
    friend condition_variable;

    // Waits for the lock in the G's stead, out of reach of cancellation.
    struct relock final : detail::permit_wait {
      using permit_wait::permit_wait;
      bool begin_for(const waiter& whole) noexcept;
      void unlock() noexcept { source().release(count()); }
    };

    wait_operation(condition_variable& awaited, semaphore& lock, std::ptrdiff_t count) noexcept
        : awaited_(&awaited), relock_(lock, count) {}
    bool enlist() override;
    bool withdraw() noexcept override;

    bool gave_up_ = false;
    condition_variable* awaited_;
    relock relock_;
  };

  wait_operation wait(mutex::guard& held);

  // Waits until `holds()`, which it calls with the lock held.
  template <std::predicate Condition>
  task<> wait(mutex::guard& held, Condition holds) {
    while (!holds()) co_await wait(held);
  }

  void notify_one() noexcept;
  void notify_all() noexcept;

 private:
  static void pass_to_lock(waiter& notified) noexcept;

  spinlock lock_;
  wait_queue waiters_;
};

}  // namespace weft
