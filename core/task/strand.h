// A strand is one line of execution: the part of a G that tasks and operations see. Only those who
// write an operation of their own meet it, and they only pass it on (see <weft/sched/waiter.h>).
//
// Coroutines never resume one another. An await names the next frame in `frame` and returns to the
// loop in advance(), so the stack stays flat whether or not the compiler makes tail calls. Only
// a task may resume an async generator in place, which goes no deeper.
#pragma once

#include <coroutine>
#include <cstdint>
#include <exception>
#include <string_view>

#include <weft/core/internal/thread_state.h>
#include <weft/core/task/internal/locals.h>

namespace weft {

class strand {
 public:
  // Why a strand gave control back to whoever runs it.
  enum class pause : std::uint8_t {
    none,   // it did not: go on
    park,   // until wake()
    arm,    // the same, but its waiter needs a P first
    yield,  // behind the others that are ready
    join,   // until the children that it just made have ended
    end,
    unstarted,  // it has not run yet
  };

  strand(const strand&) = delete;
  strand& operator=(const strand&) = delete;

  // Runs until the strand pauses, and tells why.
  pause advance() noexcept {
    paused = pause::none;
    do {
      if (frame) [[likely]]
        frame.resume();
      else
        step();
    } while (__builtin_expect(paused == pause::none, false));
    return paused;
  }

  // Ends a park, from any thread, even one that is announced and has not yet begun. Each park takes
  // exactly one wake.
  virtual void wake() noexcept = 0;

  // Called before a park that no cancel can end, so that dump() finds the strand all the same.
  virtual void make_findable() noexcept {}

  // For the stages of a pipeline, which know no scheduler. give_way() pauses the strand as yield()
  // does, or returns false if there is nothing else to run. report() is report_error().
  virtual bool give_way() noexcept { return false; }
  [[nodiscard]] virtual bool is_cancelled() noexcept { return false; }
  virtual void report(std::string_view /*context*/, const std::exception_ptr& /*error*/) noexcept {}

  // The innermost coroutine: the one that is running, or is to be resumed.
  std::coroutine_handle<> frame;
  detail::locals locals;
  pause paused = pause::unstarted;

 protected:
  strand() = default;
  ~strand() = default;

 private:
  // Runs what lies under the outermost coroutine: the start and end of a G, or a fiber's stack.
  virtual void step() noexcept = 0;
};

namespace detail {

// Null on a plain thread.
inline strand* current_strand() noexcept { return my_thread().running; }

}  // namespace detail
}  // namespace weft
