// The children of a when_all or when_any. They are Gs that live inside the operation, and need no
// allocation, no lock and no atomic count unless one is stolen or waits.
//
// The parent pauses and its M runs the first child. Each child, as it begins, offers the next one
// to thieves. When it ends it takes that one back, if it is still there, and hands it its `weight`:
// the number of children whose end it stands for. A child that ends with the weight of all resumes
// the parent. Any other subtracts its weight from `pending_`, and the one that empties it does.
#pragma once

#include <atomic>
#include <cstddef>
#include <utility>

#include <weft/sched/internal/invocation.h>
#include <weft/sched/internal/routine.h>
#include <weft/sched/spinlock.h>

namespace weft::detail {

WEFT_PER_THREAD void offer_child(routine& child) noexcept;
WEFT_PER_THREAD bool take_child_back(const routine& child) noexcept;

class fork_group;

class forked : public routine {
 public:
  routine* retire() noexcept final;

  // Of a child that has not begun: the next one, which is in no queue yet.
  [[nodiscard]] forked* sibling() const noexcept { return sibling_; }
  // The caller is to queue it instead.
  forked* release_sibling() noexcept { return std::exchange(sibling_, nullptr); }

 protected:
  forked() = default;
  // Only a child that has not been started may be moved.
  forked(forked&& /*other*/) noexcept {}
  ~forked() = default;

  // True at its first step.
  bool begin() noexcept {
    if (begun) return false;
    begun = true;
    if (sibling_ != nullptr) offer_child(*sibling_);
    return true;
  }
  void end(const failure& why) noexcept;

 private:
  friend fork_group;
  fork_group* group_;
  forked* sibling_;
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
    if (step_through(op_, *this, begin(), outcome)) end(outcome.failure());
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
  bool open(routine& parent) {
    parent.check_process();
    if (parent_ != nullptr) [[unlikely]]
      throw_misuse("weft::when_all or when_any: awaited twice");
    parent_ = &parent;
    if (parent.scope->cancelled_since(parent.cancels_checked)) [[unlikely]] {
      failure_ = failure::cancellation();
      return false;
    }
    node_.open(parent.scope, nullptr);
    return true;
  }

  void add(forked& child) {
    child.is_child = true;
    child.cancels_checked = parent_->cancels_checked;
    child.home = parent_->home;
    child.origin = parent_->origin;
    child.node.open(&node_, &child);
    child.locals.inherit_from(parent_->locals);
    child.group_ = this;
    child.sibling_ = nullptr;
    if (size_++ == 0)
      parent_->next = &child;
    else
      last_->sibling_ = &child;
    last_ = &child;
  }

  // What start() returns.
  bool launch() noexcept {
    if (size_ == 0) return parent_->proceed();
    pending_.store(size_, std::memory_order_relaxed);
    parent_->paused = strand::pause::fork;
    return false;
  }

  // The first error; else a cancellation, if any child had one.
  failure close() noexcept {
    node_.detach();
    return std::move(failure_);
  }

 private:
  friend forked;
  void child_ended(const failure& why) noexcept;

  routine* parent_ = nullptr;
  forked* last_ = nullptr;
  std::size_t size_ = 0;
  std::atomic<std::size_t> pending_{0};
  failure failure_;
  cancel_node node_;
  spinlock lock_;  // guards failure_
  const bool first_wins_;
};

inline void forked::end(const failure& why) noexcept {
  locals.clear();
  if (why || group_->first_wins_) [[unlikely]]
    group_->child_ended(why);
  paused = pause::end;
}

}  // namespace weft::detail
