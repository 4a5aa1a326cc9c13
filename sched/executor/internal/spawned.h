// A G that was started by go(), with the slot for its result. Two parties own it, the G itself and
// its join_handle; whichever lets go last destroys it.
#pragma once

#include <memory>
#include <utility>

#include <weft/core/memory/internal/block_cache.h>
#include <weft/sched/executor/internal/invocation.h>
#include <weft/sched/waiter.h>

namespace weft::detail {

// Whoever waits for a group of Gs to end: a scope, or run().
class supervisor {
 public:
  // Before the G is queued. It may refuse the G by throwing.
  virtual void child_started() = 0;
  // The G was cancelled, or has an error that nobody else now needs to observe.
  virtual void child_failed(const failure& error) noexcept = 0;
  // The last thing that the G does.
  virtual void child_ended() noexcept = 0;

 protected:
  ~supervisor() = default;
};

// Where a new G belongs. All null means: detached, in the runtime of the calling thread.
struct placement {
  scheduler* home = nullptr;
  cancel_node* parent = nullptr;
  supervisor* watcher = nullptr;
};

class spawned : public routine, public cached_aligned {
 public:
  virtual ~spawned() = default;

  // Queues the G. If that throws, it has been destroyed.
  WEFT_PER_THREAD void launch(const placement& where, std::source_location from);

  // For the handle.
  [[nodiscard]] bool is_done() const noexcept {
    // Pairs with the release in retire().
    return done_.load(std::memory_order_acquire);
  }
  spinlock& lock_of_done() noexcept { return lock_; }
  bool enlist_joiner(waiter& joiner);
  bool withdraw_joiner() noexcept;
  void mark_observed() noexcept { observed_ = true; }
  void drop_handle() noexcept;

  // By its M once it has ended, outside the G but as users' code. May destroy it.
  void retire() noexcept;

 private:
  [[nodiscard]] virtual const failure& failed() const noexcept = 0;
  void launch_from_outside(const placement& where);
  void destroy() noexcept;

  spinlock lock_;
  std::atomic<bool> done_{false};
  bool dropped_ = false;
  bool observed_ = false;
  waiter* joiner_ = nullptr;
  supervisor* watcher_ = nullptr;
};

template <returnable T>
class spawned_with : public spawned {
 public:
  result<T> outcome{failure()};

 private:
  [[nodiscard]] const failure& failed() const noexcept final { return outcome.failure(); }
};

template <operation Op>
class spawned_task final : public spawned_with<awaited_t<Op>> {
 public:
  template <class F, class... Args>
    requires startable<F, Args...>
  explicit spawned_task(std::in_place_t /*tag*/, F&& function, Args&&... args)
      : op_(own_operation(std::forward<F>(function), std::forward<Args>(args)...)) {}
  spawned_task(const spawned_task&) = delete;
  spawned_task& operator=(const spawned_task&) = delete;
  ~spawned_task() override {
    if (!this->begun) std::destroy_at(&op_);
  }

 private:
  void step() noexcept override {
    if (!step_through(op_, *this, this->outcome)) return;
    // What the G owns goes with the G, and not with its handle.
    std::destroy_at(&op_);
    this->paused = strand::pause::end;
  }

  union {
    Op op_;
  };
};

template <operation Op>
  requires bare_task<Op>
class spawned_task<Op> final : public spawned_with<awaited_t<Op>> {
 public:
  spawned_task(std::in_place_t /*tag*/, Op&& whole) noexcept {
    this->frame = task_access::release(whole);
    task_access::enter<Op>(*this, this->outcome);
  }
  spawned_task(const spawned_task&) = delete;
  spawned_task& operator=(const spawned_task&) = delete;
  ~spawned_task() override { drop_bare_task(*this); }

 private:
  void step() noexcept override {
    conclude_bare_task(this->outcome);
    this->paused = strand::pause::end;
  }
};

}  // namespace weft::detail
