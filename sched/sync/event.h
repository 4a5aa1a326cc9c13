// event: a flag that Gs wait for. Once set it stays so, and lets every wait through, until reset().
//
//   weft::event ready;
//   co_await ready.wait();      // elsewhere: ready.set();
//
// wait() is an arm of select(). One that set() has released returns even if reset() follows.
//
// Cancellation: wait() throws `cancelled`.
// Threads: any member may be called from any G or thread.
// Lifetimes: whoever has seen it set may destroy it at once, although set() may not have returned.
#pragma once

#include <atomic>
#include <cstddef>

#include <weft/sched/select_arm.h>
#include <weft/sched/wait_queue.h>

namespace weft {

namespace detail {

// What events and wait groups share: Gs wait while a number is not zero.
struct hold_count {
  spinlock lock{};
  std::atomic<std::size_t> holds = 0;  // written under the lock
  wait_queue waiters{};

  [[nodiscard]] std::size_t count() noexcept {
    const spin_guard hold(lock);
    return holds;
  }
  void set(std::size_t number) noexcept { holds.store(number, std::memory_order_release); }
  // True only if it was zero, and whoever made it so has let go of the lock, and so of the object.
  [[nodiscard]] bool is_surely_open() const noexcept {
    return holds.load(std::memory_order_acquire) == 0 && lock.is_free();
  }
};

class [[nodiscard("it must be awaited")]] gate_wait final : public select_arm {
 public:
  using plain_value = void;
  explicit gate_wait(hold_count& awaited) noexcept : gate_(&awaited) {}
  bool start(strand& self) {
    return begin(self, strand::pause::park, [this] { return gate_->is_surely_open() || enlist(); });
  }
  result<> finish() noexcept { return outcome(); }
  [[nodiscard]] const char* waits_for() const noexcept override {
    return "an event or a wait_group";
  }

 private:
  bool poll() override { return gate_->count() == 0; }
  source_lock guarded_by() noexcept override { return gate_->lock; }
  bool is_ready() noexcept override { return gate_->holds == 0; }
  bool took_nothing() noexcept override { return gate_->count() == 0; }
  bool enlist() override;
  bool withdraw() noexcept override;

  hold_count* gate_;
};

}  // namespace detail

class event {
 public:
  using wait_operation = detail::gate_wait;

  void set() noexcept;
  void reset() noexcept;
  [[nodiscard]] bool is_set() const noexcept { return gate_.count() == 0; }
  wait_operation wait() const noexcept { return wait_operation(gate_); }

 private:
  mutable detail::hold_count gate_{.holds = 1};
};

}  // namespace weft
