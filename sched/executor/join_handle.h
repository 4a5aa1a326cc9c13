// join_handle<T>: what go() returns. Awaiting it gives the G's result, or throws its exception;
// that is `cancelled` if the G ended by being cancelled.
//
// Dropping it detaches the G. If a detached G fails, or a handle is dropped with an error unseen,
// nobody can observe the error: it cancels the runtime and comes out of run(). But if a handler of
// serve() started the G, directly or through others, the error goes to options::on_error.
//
// Cancellation: a cancelled wait leaves the G running and the handle valid.
// Threads: cancel() and done() may be called from any thread while the handle is not being moved or
// destroyed, also after the runtime has gone. One G at a time may await it.
// Misuse: awaiting it after it gave its result, or using a moved-from one, throws std::logic_error.
// Lifetimes: it keeps the G's result, not its callable or arguments, and may outlive the runtime.
#pragma once

#include <utility>

#include <weft/sched/executor/internal/spawned.h>
#include <weft/sched/select_arm.h>

namespace weft {

namespace detail {

class join_waiter : public select_arm {
 public:
  join_waiter(join_waiter&& other) noexcept
      : target_(std::exchange(other.target_, nullptr)), use_(other.use_.load()) {}
  join_waiter& operator=(join_waiter&& other) noexcept;

  bool start(strand& self);
  [[nodiscard]] const char* waits_for() const noexcept final { return "a G to end"; }
  [[nodiscard]] std::string subject() const final;

  // Asks the G to stop: each of its waits throws `cancelled`. It does not wait for that.
  void cancel() const { checked().node.cancel(); }
  // Whether the G has ended.
  [[nodiscard]] bool done() const { return checked().is_done(); }
  // Whether it has a G: it is neither default-made nor moved from.
  explicit operator bool() const noexcept { return target_ != nullptr; }

 protected:
  explicit join_waiter(spawned* target) noexcept : target_(target) {}
  ~join_waiter() {
    if (target_ != nullptr) target_->drop_handle();
  }

  // Ends a wait. Null if it was cancelled.
  spawned* take() noexcept;

 private:
  enum class use : std::uint8_t { none, awaited, spent };

  [[nodiscard]] spawned& checked() const;
  void reserve_for(const strand* self);
  void reserve() final;
  // Pairs with the next reserve_for().
  void pass_over() noexcept final { use_.store(use::none, std::memory_order_release); }
  bool poll() final { return target_->is_done(); }
  source_lock guarded_by() noexcept final { return target_->lock_of_done(); }
  bool is_ready() noexcept final { return target_->is_done(); }
  bool took_nothing() noexcept final { return true; }
  bool enlist() final { return target_->enlist_joiner(*this); }
  bool withdraw() noexcept final { return target_->withdraw_joiner(); }

  spawned* target_;
  std::atomic<use> use_{use::none};
};

}  // namespace detail

template <returnable T = void>
class join_handle final : public detail::join_waiter {
 public:
  using value_type = T;

  join_handle() noexcept : join_waiter(nullptr) {}
  // For go() and its kin.
  explicit join_handle(detail::spawned_with<T>* launched) noexcept : join_waiter(launched) {}

  result<T> finish() {
    detail::spawned* const ended = take();
    if (ended == nullptr) return failure::cancellation();
    return std::move(static_cast<detail::spawned_with<T>*>(ended)->outcome);
  }
};

}  // namespace weft
