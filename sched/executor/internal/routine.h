// G: one concurrent activity, be it a task, a fiber or a child of when_all.
//
//              ready()             advance()
//   (new) ---------------> queued ----------> running --pause::end--> (gone)
//                           ^  ^                 | |
//                           |  '--pause::yield---' | pause::park, then settle()
//                           |                      v
//                           '----- wake() ------ parked
//                               or interrupt()
#pragma once

#include <cstdint>
#include <source_location>

#include <weft/core/task/strand.h>
#include <weft/sched/cancel/internal/cancel_node.h>
#include <weft/sched/executor/internal/park_state.h>

namespace weft {
class waiter;
}

namespace weft::detail {

class fiber;
class scheduler;

class routine : public strand {
 public:
  // Every strand that an operation of sched/ or io/ is started on is a G.
  static routine& of(strand& self) noexcept { return static_cast<routine&>(self); }

  void wake() noexcept final;

  void make_findable() noexcept final { scope->make_findable(); }
  bool give_way() noexcept final {
    paused = pause::yield;
    return true;
  }
  [[nodiscard]] bool is_cancelled() noexcept final { return scope->cancelled(); }
  void report(std::string_view context, const std::exception_ptr& error) noexcept final;

  // By the G itself. A cancel reaches Gs one after another, so one of them may see the effects of
  // another's cancellation before its own. This is true then too.
  [[nodiscard]] bool is_being_cancelled() noexcept;

  // The stack that a G of go_fiber() runs on.
  [[nodiscard]] virtual const fiber* own_fiber() const noexcept { return nullptr; }
  [[nodiscard]] bool has_run() const noexcept { return paused != pause::unstarted; }
  // Makes it yield at the `operations`-th one that does not have to wait.
  void set_budget(std::uint8_t operations) noexcept { budget_ = operations; }

  // By its M: one turn.
  pause run() noexcept {
    waiting = nullptr;
    const pause why = advance();
    if (why == pause::end) locals.clear();
    return why;
  }

  // By its M, after a park. True if the G is to go on; if not, the M must not touch it again.
  bool settle() noexcept {
    budget_ = full_budget;
    return !state.try_park() && settle_contended();
  }

  // What an operation that did not have to wait returns from start(). A G whose operations are
  // always ready thus yields now and then.
  bool proceed() noexcept {
    if (!spend()) [[likely]]
      return true;
    paused = pause::yield;
    return false;
  }

  // True each time that the budget runs out.
  bool spend() noexcept {
    if (--budget_ != 0) [[likely]]
      return false;
    budget_ = full_budget;
    return true;
  }

  // Opens every wait.
  void check_process() const {
    if (left_behind) [[unlikely]]
      throw_forked();
  }

  // In the order that leaves no padding.
  park_state state;

 private:
  std::uint8_t budget_ = full_budget;

 public:
  const bool is_child : 1;           // of a when_all
  bool left_behind : 1 = false;      // it called fork(), and this is the child process
  bool begun : 1 = false;            // for step()
  bool in_handler : 1 = false;       // see handler_mark
  bool is_pinned : 1 = false;        // see pin_thread()
  bool was_deferred : 1 = false;     // see throttle
  bool was_passed_over : 1 = false;  // see overdue_children
  std::uint8_t unused : 1 = 0;       // so that one store sets the byte
  cancel_cache cancels;
  scheduler* home = nullptr;
  std::source_location origin;
  cancel_node* scope = &node;  // the innermost
  union {
    // With pause::join, its last child, and in that the one before. A cancel links Gs by it too.
    routine* next = nullptr;
    std::int64_t passed_over_at;  // for a child that is queued, and has not begun
  };
  waiter* waiting = nullptr;  // whom settle() asks to withdraw
  [[no_unique_address]] cancel_node node{cancel_node::role::own};

 protected:
  explicit routine(bool is_child = false) noexcept : is_child(is_child) {}
  ~routine() = default;

 private:
  static constexpr std::uint8_t full_budget = 128;

  bool settle_contended() noexcept;
  [[noreturn]] static void throw_forked();
};

// Adds a node under a G's innermost one, for the length of an operation.
class nested_scope : public cancel_node {
 public:
  nested_scope() noexcept : cancel_node(role::nested) {}

  void enter(routine& self, bool shielded) noexcept {
    self_ = &self;
    outer_cancels_ = self.cancels;
    if (shielded)
      open_shield(*self.scope);
    else
      open_nested(*self.scope);
    self.scope = this;
  }

  void leave() noexcept {
    self_->scope = parent();
    // What was checked under a shield says nothing about the outside.
    self_->cancels = outer_cancels_;
    detach();
  }

  [[nodiscard]] routine& self() const noexcept { return *self_; }
  [[nodiscard]] cancel_node& outer() const noexcept { return *parent(); }

 private:
  cancel_cache outer_cancels_;
  routine* self_ = nullptr;
};

// The G whose code is running on this thread. Null on a plain thread and inside blocking().
WEFT_PER_THREAD routine* current_routine() noexcept;

// Queues a G that can run: next on this thread's P if it has one, else in the global queue.
WEFT_PER_THREAD void ready(routine& woken) noexcept;

inline void routine::wake() noexcept {
  if (state.wake()) [[likely]]
    ready(*this);
}

}  // namespace weft::detail
