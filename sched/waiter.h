// The park and wake interface. Sleeps, sockets, channels and locks are all built on it, and so can
// your own awaitable be:
//
//   class gate_wait final : public weft::waiter {
//     bool enlist() override {                    // in the waiting G
//       weft::spin_guard hold(gate.lock);
//       if (gate.open) return claim();
//       gate.waiters.push_back(*this);
//       return false;
//     }
//     bool withdraw() noexcept override {         // the G was cancelled
//       weft::spin_guard hold(gate.lock);
//       if (!listed()) return false;
//       gate.waiters.remove(*this);
//       return true;
//     }
//    public:
//     weft::result<> finish() { return outcome(); }
//   };
//
// The source takes a waiter off its list and calls claim() under its lock. If that succeeds it
// hands over the value, lets go of the lock, and calls wake(), from any thread. The waiter, and
// perhaps the source itself, may be gone before wake() returns.
//
// <weft/sched/wait_queue.h> has such a list, ready made. To be an arm of a select, derive from
// select_arm (<weft/sched/select_arm.h>).
#pragma once

#include <atomic>
#include <concepts>
#include <cstdint>
#include <string>

#include <weft/core/task/operation.h>
#include <weft/sched/executor/internal/routine.h>
#include <weft/sched/sync/intrusive_list.h>
#include <weft/sched/sync/spinlock.h>

namespace weft {

namespace detail {
class machine;
class selection;
}  // namespace detail

class waiter : public list_link {
 public:
  // The first half of an operation. A cancelled G does not get as far as enlist().
  bool start(strand& self) { return begin(self, strand::pause::park); }

  // Whether this waiter is the one that takes effect. It is false only for an arm of a select that
  // another arm has won: then the source passes it over, and does not wake it.
  [[nodiscard]] bool claim() noexcept {
    waiter* chosen = nullptr;
    // Pairs with the other arms' claims.
    return choice_ == nullptr ||
           choice_->compare_exchange_strong(chosen, this, std::memory_order_acq_rel) ||
           chosen == this;
  }

  void wake() noexcept { self_->wake(); }

  // For dump() and traces, which call these from any thread while the G waits: so they may read
  // only what does not change meanwhile. The first gives a literal such as "a lock", or null for
  // the name of the type. The second may say which one.
  [[nodiscard]] virtual const char* waits_for() const noexcept { return nullptr; }
  [[nodiscard]] virtual std::string subject() const { return {}; }

 protected:
  waiter() = default;
  // Only one that is not waiting may be moved.
  waiter(waiter&& /*other*/) noexcept {}
  ~waiter() = default;

  // Takes effect now and returns true, or makes this waiter known to its source and returns false.
  virtual bool enlist() = 0;

  // Called at most once, between two steps of the G. True if the source has forgotten this waiter
  // and it had no effect. False if the source has woken it or is going to.
  virtual bool withdraw() noexcept = 0;

  // Whether the wait ended by cancellation, with no effect.
  [[nodiscard]] bool was_cancelled() const noexcept { return cancelled_; }
  // What finish() returns if there is no value to give.
  result<> outcome() const noexcept {
    if (cancelled_) [[unlikely]]
      return failure::cancellation();
    return {};
  }

  // For weft's own waiters that need a P: with pause::arm, arm() is called after enlist() and
  // before any withdraw(), by an M that holds one.
  bool begin(strand& self, strand::pause how) {
    return begin(self, how, [this] { return enlist(); });
  }
  // The same, with `enlisting` in place of the virtual call.
  template <std::predicate Enlist>
  [[gnu::always_inline]] bool begin(strand& self, strand::pause how, Enlist enlisting) {
    detail::routine& me = detail::routine::of(self);
    self_ = &me;
    choice_ = nullptr;
    cancelled_ = false;
    me.check_process();
    if (me.scope->cancelled()) [[unlikely]] {
      cancelled_ = true;
    } else if (!enlisting()) {
      me.waiting = this;
      me.paused = how;
      return false;
    }
    return me.proceed();
  }
  // The same for a wait that cannot be cancelled.
  bool begin_regardless(strand& self) {
    detail::routine& me = detail::routine::of(self);
    me.check_process();
    self_ = &me;
    choice_ = nullptr;
    cancelled_ = false;
    if (enlist()) return me.proceed();
    me.make_findable();
    me.paused = strand::pause::park;
    return false;
  }
  virtual void arm(detail::machine& /*runner*/) noexcept {}
  // For a waiter that takes effect with no G, and may have been cancelled in an earlier wait.
  void begin_alone() noexcept { cancelled_ = false; }

  [[nodiscard]] detail::routine& self() const noexcept { return *self_; }
  // For a waiter that is never started, but is one part of the wait of `whole`.
  void join_wait_of(const waiter& whole) noexcept { self_ = whole.self_; }

 private:
  friend class detail::routine;
  friend class detail::machine;
  friend class detail::selection;
  friend class select_arm;
  friend class wait_queue;

  enum class place : std::uint8_t { none, queued, orphaned };

  bool abandon() noexcept {
    if (!withdraw()) return false;
    cancelled_ = true;
    return true;
  }

  detail::routine* self_ = nullptr;
  std::atomic<waiter*>* choice_ = nullptr;  // shared by the arms of a select
  bool cancelled_ = false;
  std::atomic<place> place_{place::none};  // see wait_queue
};

}  // namespace weft
