// A fiber is a stack that a G runs on. For go_fiber() the G's step() switches onto it, and for
// as_fiber() a task of the G does.
//
//   M's stack                              the fiber's stack, or one of its greenlets'
//   advance() -> step() ---- jump ---->    ... wait(op): op.start() is false
//                       <--- jump -----    pause()
//   advance() runs the task that op named, or returns for the G to be parked
//
// So the G is made visible to other threads only once its stack has been left, and tasks always run
// on the M's stack. The M swaps exceptions and control words both ways, as it alone knows that it
// is still on the same thread.
#pragma once

#include <memory>
#include <source_location>
#include <span>
#include <utility>

#include <weft/core/context/internal/context.h>
#include <weft/sched/executor/internal/spawned.h>
#include <weft/sched/fiber/internal/errno_location.h>

namespace weft::detail {

class fiber {
 public:
  fiber(const fiber&) = delete;
  fiber& operator=(const fiber&) = delete;

  // On the fiber's stack.
  template <operation Op>
  [[gnu::always_inline]] auto drive(Op& op, std::source_location at = {}) {
    waiting_at_ = at;
    if (!op.start(*self_)) jump(paused_at_, *runner_);
    return op.finish();
  }

  // The one on whose stack, or whose greenlet's, a thread is. Otherwise null.
  static fiber* current(const thread_state& thread) noexcept {
    // Another runtime may be running its Gs on the fiber's stack.
    fiber* const found = thread.on_fiber;
    return found != nullptr && found->self_ == thread.running ? found : nullptr;
  }

  // For dump(), while its G is not running. Null if it has not begun.
  [[nodiscard]] const registers* paused_at() const noexcept {
    return stack_ != nullptr ? &paused_at_.saved : nullptr;
  }
  [[nodiscard]] std::source_location waiting_at() const noexcept { return waiting_at_; }
  [[nodiscard]] const char* name() const noexcept { return request_.name; }

  // A stack that the task in `frame` is running for as_fiber().
  struct guest {
    const fiber* stack;
    std::coroutine_handle<> frame;
  };
  // Outermost first.
  static std::span<const guest> guests_of(const strand& host) noexcept;

 protected:
  void move_in(strand& host);
  static void move_out(strand& host) noexcept;

  explicit fiber(const stack_request& request) noexcept : request_(request) {}
  ~fiber() = default;

  // On the M's stack. Runs the fiber until it next pauses, and tells whether it has ended.
  bool resume(strand& self) noexcept;
  // The same for a fiber that is all of its G, which it then ends.
  WEFT_PER_THREAD void resume_whole(strand& self) noexcept;

  // What run() does with the operation that is the fiber's whole life.
  template <operation Op, returnable T>
  void complete(Op& op, failure&& refused, result<T>& outcome) noexcept {
    try {
      if (refused) [[unlikely]]
        outcome.set_failure(std::move(refused));
      else
        outcome.set(drive(op));
    } catch (...) {
      outcome.set_failure(failure::current());
    }
  }

 private:
  // Runs on the fiber's stack; or if there is none to be had, on the M's, with the reason.
  virtual void run(failure&& refused) noexcept = 0;

  bool switch_in(strand& self, context& runner) noexcept;
  static void entry(void* started) noexcept;
  bool take_stack_or_fail() noexcept;

  strand* self_ = nullptr;  // null again once it has ended
  context paused_at_;
  context* runner_ = nullptr;
  stack* stack_ = nullptr;
  stack_request request_;
  std::source_location waiting_at_;
};

// Leaves errno as it found it, whichever thread it ends on. Those threads have been prepared.
class errno_keeper {
 public:
  explicit errno_keeper(const thread_state& thread) noexcept : kept_(*thread.error_number) {}
  errno_keeper(const errno_keeper&) = delete;
  errno_keeper& operator=(const errno_keeper&) = delete;
  ~errno_keeper() { *my_thread().error_number = kept_; }

 private:
  int kept_;
};

template <operation Op>
class spawned_fiber final : public spawned_with<awaited_t<Op>>, fiber {
 public:
  template <class F, class... Args>
    requires startable<F, Args...>
  spawned_fiber(const stack_request& request, F&& function, Args&&... args)
      : fiber(request),
        op_(own_operation(std::forward<F>(function), std::forward<Args>(args)...)) {}
  spawned_fiber(const spawned_fiber&) = delete;
  spawned_fiber& operator=(const spawned_fiber&) = delete;
  ~spawned_fiber() override {
    if (!this->has_run()) std::destroy_at(&op_);
  }

  [[nodiscard]] const fiber* own_fiber() const noexcept override { return this; }

 private:
  void step() noexcept override { resume_whole(*this); }

  void run(failure&& refused) noexcept override {
    complete(op_, std::move(refused), this->outcome);
    // Still on the fiber's stack, so that destructors and paused greenlets may wait.
    std::destroy_at(&op_);
    this->locals.clear();
  }

  union {
    Op op_;
  };
};

template <class F, class... Args>
inline constexpr bool starts_after_options = false;
template <std::convertible_to<stack_options> Options, class F, class... Args>
inline constexpr bool starts_after_options<Options, F, Args...> = startable<F, Args...>;

// Says what can be started as a fiber, and makes its G.
struct fiber_kind {
  template <class F, class... Args>
  static constexpr bool accepts = startable<F, Args...> || starts_after_options<F, Args...>;

  template <class F, class... Args>
    requires startable<F, Args...>
  static auto* make(const stack_options& options, F&& function, Args&&... args) {
    const stack_request request = request_stack_for<std::decay_t<F>>(options);
    return new spawned_fiber<owned_operation<F, Args...>>(request, std::forward<F>(function),
                                                          std::forward<Args>(args)...);
  }

  template <class F, class... Args>
    requires startable<F, Args...>
  static auto* make(F&& function, Args&&... args) {
    return make(stack_options(), std::forward<F>(function), std::forward<Args>(args)...);
  }
};

}  // namespace weft::detail
