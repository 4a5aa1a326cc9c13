// The children of a when_all or when_any. They are Gs that live inside the operation, and need no
// allocation, no lock and no atomic count unless one is stolen or waits.
//
// The parent pauses; its M puts the children on its P's fork deque, last first, and runs the first.
// A child that ends takes the next one back, if that is still there, and hands it its `weight`: the
// number of children whose end it stands for. A child that ends with the weight of all resumes the
// parent. Any other subtracts its weight from `pending_`, and the one that empties it does.
#pragma once

#include <atomic>
#include <concepts>
#include <cstddef>
#include <utility>

#include <weft/sched/internal/invocation.h>
#include <weft/sched/internal/routine.h>
#include <weft/sched/spinlock.h>

namespace weft::detail {

class fork_group;

class forked : public routine {
 public:
  // By its M, once it has ended. `take_back` removes a G from the top of the P's forks, if it is
  // there. Returns the G to run next, if any.
  template <std::predicate<const routine&> TakeBack>
  routine* join(TakeBack take_back) noexcept;

 protected:
  forked() noexcept { is_child = true; }
  // Only a child that has not been started may be moved.
  forked(forked&& /*other*/) noexcept : forked() {}
  ~forked() = default;

  void end(const failure& why) noexcept;

 private:
  friend fork_group;
  fork_group* group_;
  forked* sibling_ = nullptr;
  std::size_t weight_ = 1;
};

template <awaitable A>
class forked_operation final : public forked {
  using held = held_operation<A>;

 public:
  explicit forked_operation(A&& argument) : op_(std::forward<A>(argument)) {}
  forked_operation(forked_operation&& other) noexcept(std::is_nothrow_move_constructible_v<held>)
      : op_(std::forward<held>(other.op_)) {}
  ~forked_operation() = default;

  result<awaited_t<A>> outcome{failure()};

 private:
  void step() noexcept override {
    if (step_through(op_, *this, outcome)) end(outcome.failure());
  }

  held op_;
};

class fork_group {
 public:
  // With `first_wins`, any child that ends cancels the others; otherwise only one that fails.
  explicit fork_group(bool first_wins) noexcept : first_wins_(first_wins) {}
  fork_group(fork_group&& other) noexcept : first_wins_(other.first_wins_) {}
  ~fork_group() = default;

  // False if the G is cancelled, and the children are not to run.
  [[gnu::always_inline]] bool open(routine& parent) {
    parent.check_process();
    if (parent_ != nullptr) [[unlikely]]
      throw_misuse("weft::when_all or when_any: awaited twice");
    parent_ = &parent;
    if (parent.scope->cancelled_since(parent.cancels_checked)) [[unlikely]] {
      refuse();
      return false;
    }
    node_.open(parent.scope, nullptr);
    return true;
  }

  // `previous` is what the call before returned, or null.
  [[gnu::always_inline]] forked* add(const routine& parent, forked* previous, forked& child) {
    child.cancels_checked = parent.cancels_checked;
    child.home = parent.home;
    child.origin = parent.origin;
    child.next = previous;
    child.node.open(&node_, &child);
    child.group_ = this;
    if (previous != nullptr) previous->sibling_ = &child;
    child.locals.inherit_from(parent.locals);
    return &child;
  }

  // What start() returns. `last` is null if no child was added.
  [[gnu::always_inline]] bool launch(routine& parent, forked* last, std::size_t size) noexcept {
    if (last == nullptr) return parent.proceed();
    size_ = size;
    pending_.store(size, std::memory_order_relaxed);
    parent.next = last;
    parent.paused = strand::pause::fork;
    return false;
  }

  // Gives the first error; else a cancellation, if any child had one.
  failure& close() noexcept {
    node_.detach();
    return failure_;
  }

 private:
  friend forked;
  void refuse() noexcept;
  void child_ended(const failure& why) noexcept;

  routine* parent_ = nullptr;
  std::size_t size_ = 0;
  std::atomic<std::size_t> pending_{0};
  failure failure_;
  cancel_node node_;
  spinlock lock_;  // guards failure_
  const bool first_wins_;
};

inline void forked::end(const failure& why) noexcept {
  locals.clear();
  paused = pause::end;
  if (why || group_->first_wins_) [[unlikely]]
    group_->child_ended(why);
}

template <std::predicate<const routine&> TakeBack>
[[gnu::always_inline]] inline routine* forked::join(TakeBack take_back) noexcept {
  node.detach();
  if (sibling_ != nullptr && take_back(*sibling_)) {
    sibling_->weight_ += weight_;
    return sibling_;
  }
  routine* const parent = group_->parent_;
  const std::size_t weight = weight_;
  // Pairs with the other children's. Unless this one is the last, it may be gone right after.
  if (weight != group_->size_ &&
      group_->pending_.fetch_sub(weight, std::memory_order_acq_rel) != weight)
    return nullptr;
  // A G that forks in a loop lets the others have a turn.
  if (parent->spend()) [[unlikely]] {
    parent->paused = pause::yield;
    parent->recall();
  }
  return parent;
}

}  // namespace weft::detail
