// The children of a when_all or when_any. They are Gs that live inside the operation, and need no
// allocation, no lock and no atomic count unless one is stolen or waits.
//
// The parent pauses; its M puts the children on its P's deque, last first, and runs the first.
// A child that ends takes the next one back, if that is still there, and hands it its `weight`: the
// number of children whose end it stands for. A child that ends with the weight of all resumes the
// parent. Any other adds its weight to `ended_`, and the one that completes the sum does.
#pragma once

#include <atomic>
#include <concepts>
#include <cstddef>
#include <type_traits>
#include <utility>

#include <weft/sched/executor/internal/invocation.h>
#include <weft/sched/executor/internal/routine.h>
#include <weft/sched/sync/spinlock.h>

namespace weft::detail {

class child_group;

class child_routine : public routine {
 public:
  // By its M, once it has ended. `take_back` removes a G from the top of the P's deque, if it is
  // there; `all_ended` is told the size of the group by its last. Returns the G to run next, if
  // any.
  template <std::predicate<const routine&> TakeBack, std::invocable<std::size_t> AllEnded>
  routine* join(TakeBack take_back, AllEnded all_ended) noexcept;
  // Whether it is a child of when_any.
  [[nodiscard]] bool is_in_race() const noexcept;

 protected:
  child_routine() noexcept : routine(true) {}
  // Only a child that has not been added may be moved.
  child_routine(child_routine&& /*other*/) noexcept : child_routine() {}
  ~child_routine() = default;

  void end(const failure& why) noexcept;

 private:
  friend child_group;
  [[nodiscard]] child_group& group() const noexcept;

  child_routine* sibling_ = nullptr;
  std::size_t weight_ = 1;
};

// A child is made from an argument, and later added to its group, where it begins.
template <awaitable A>
class child_operation final : public child_routine {
  using held = held_operation<A>;

 public:
  explicit child_operation(A&& argument) : op_(std::forward<A>(argument)) {}
  child_operation(child_operation&& other) noexcept(std::is_nothrow_move_constructible_v<held>)
      : op_(std::forward<held>(other.op_)) {}
  ~child_operation() = default;

  void begin() noexcept {}

  // For a result that is about to be dropped.
  void undo(failure& errors) noexcept {
    try {
      if constexpr (undoable<held>)
        if (outcome) op_.undo(outcome);
    } catch (...) {
      errors.merge(failure::current());
    }
  }

  // The same, once the result has been moved into `taken`.
  template <class Taken>
  void undo(Taken& taken, failure& errors) {
    if constexpr (undoable<held>) {
      if constexpr (std::is_object_v<awaited_t<A>>) outcome.set_value(std::move(taken));
      undo(errors);
    }
  }

  result<awaited_t<A>> outcome{failure()};

 private:
  void step() noexcept override {
    if (step_through(op_, *this, outcome)) end(outcome.failure());
  }

  held op_;
};

// The same in fewer steps, for a group that need not hear of a success.
template <bare_task Task>
class child_task final : public child_routine {
 public:
  explicit child_task(Task&& argument) noexcept { frame = task_access::release(argument); }
  child_task(child_task&& other) noexcept { frame = std::exchange(other.frame, nullptr); }
  ~child_task() { drop_bare_task(*this); }

  void begin() noexcept { task_access::enter<Task>(*this, outcome); }
  static void undo(failure& /*errors*/) noexcept {}
  static void undo(const auto& /*taken*/, failure& /*errors*/) noexcept {}

  result<awaited_t<Task>> outcome{failure()};

 private:
  void step() noexcept override {
    conclude_bare_task(outcome);
    end(outcome.failure());
  }
};

class child_group : cancel_node {
 public:
  // With `first_wins`, any child that ends cancels the others; otherwise only one that fails.
  explicit child_group(bool first_wins) noexcept : first_wins_(first_wins) {}
  // One that was used stays so.
  child_group(child_group&& other) noexcept
      : first_wins_(other.first_wins_), parent_g_(other.parent_g_) {}
  ~child_group() = default;

  // False if the G is cancelled, and the children are not to run.
  [[gnu::always_inline]] bool open(routine& parent) {
    parent.check_process();
    if (parent_g_ != nullptr) [[unlikely]]
      throw_misuse("weft::when_all or when_any: awaited twice");
    parent_g_ = &parent;
    cancel_node::open(*parent.scope);
    if (parent.scope->cancelled(parent.cancels)) [[unlikely]] {
      refuse();
      return false;
    }
    return true;
  }

  // `previous` is what the call before returned, or null.
  template <std::derived_from<child_routine> Child>
  [[gnu::always_inline]] child_routine* add(const routine& parent, child_routine* previous,
                                            Child& child) {
    child.cancels = parent.cancels;
    child.home = parent.home;
    child.origin = parent.origin;
    child.next = previous;
    child.node.open(*this);
    if (previous != nullptr) previous->sibling_ = &child;
    child.begin();
    return &child;
  }

  // What start() returns. `last` is null if no child was added.
  [[gnu::always_inline]] bool launch(routine& parent, child_routine* last, std::size_t size) {
    if (last == nullptr) return parent.proceed();
    if (!parent.locals.empty() || parent.in_handler) [[unlikely]]
      pass_on_locals(parent, *last);
    size_ = size;
    parent.next = last;
    parent.paused = strand::pause::join;
    return false;
  }

  // Whether any child has run.
  [[nodiscard]] bool was_launched() const noexcept { return size_ != 0; }

  // Gives the first error; else a cancellation, if any child had one.
  failure& close() noexcept {
    detach();
    return failure_;
  }

 private:
  friend child_routine;
  static void pass_on_locals(const routine& parent, routine& last);
  void refuse() noexcept;
  void child_ended(const failure& why) noexcept;

  spinlock failure_lock_;
  const bool first_wins_;
  routine* parent_g_ = nullptr;
  std::size_t size_ = 0;
  std::atomic<std::size_t> ended_{0};
  failure failure_;
};

inline child_group& child_routine::group() const noexcept {
  return *static_cast<child_group*>(node.parent());
}

inline bool child_routine::is_in_race() const noexcept { return group().first_wins_; }

inline void child_routine::end(const failure& why) noexcept {
  locals.clear();
  paused = pause::end;
  if (why || group().first_wins_) [[unlikely]]
    group().child_ended(why);
}

template <std::predicate<const routine&> TakeBack, std::invocable<std::size_t> AllEnded>
[[gnu::always_inline]] inline routine* child_routine::join(TakeBack take_back,
                                                           AllEnded all_ended) noexcept {
  node.detach();
  if (sibling_ != nullptr && take_back(*sibling_)) {
    sibling_->weight_ += weight_;
    return sibling_;
  }
  child_group& all = group();
  routine* const parent = all.parent_g_;
  const std::size_t size = all.size_;
  const std::size_t weight = weight_;
  // Pairs with the other children's. Unless this one is the last, it may be gone right after.
  if (weight != size && all.ended_.fetch_add(weight, std::memory_order_acq_rel) + weight != size)
    return nullptr;
  all_ended(size);
  // A G that forks in a loop lets the others have a turn.
  if (parent->spend()) [[unlikely]] {
    parent->paused = pause::yield;
    parent->state.recall();
  }
  return parent;
}

}  // namespace weft::detail
