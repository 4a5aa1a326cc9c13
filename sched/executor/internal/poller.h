// All that the executor and io/ know of each other. io/ implements these classes, over io_uring,
// epoll or a simulation. Their defaults do no I/O, which serves a plain thread in wait().
#pragma once

#include <memory>
#include <string_view>

#include <weft/core/internal/platform.h>
#include <weft/sched/executor/internal/counter.h>
#include <weft/sched/sync/internal/parker.h>

namespace weft::detail {

class machine;
class processor;

// One for each M: what the kernel ties to a thread. Only that thread calls it, except where noted.
class thread_io {
 public:
  virtual ~thread_io() = default;

  // From any thread: whether it holds events for the poller that used it last.
  [[nodiscard]] virtual bool has_work() noexcept { return false; }
  // The M has lost its P in the middle of a G, and is back.
  virtual void leave_poller() noexcept {}
  // The thread is ending. Another may take its place.
  virtual void close() noexcept {}

  counter requests, flushes;
};

// One for each P. Only the P's owner calls it, except where noted.
class poller {
 public:
  virtual ~poller() = default;

  // Submits requests and delivers completions, without waiting. Cheap if there are none.
  virtual void poll(thread_io& /*self*/) noexcept {}
  // If one write is all that is queued, it may make that and look at nothing else, but not twice
  // without a poll(). The writer then goes on before whoever it wrote to is woken, and no second P
  // is woken for the two.
  virtual void send_alone() noexcept {}
  // Until the time, a completion, or interrupt(). It may return early.
  virtual void sleep(thread_io& self, time_point until) noexcept;
  // From any thread. Ends this sleep, or else the next.
  virtual void interrupt() noexcept { sleeper_.unpark(); }

  // Whether any request has yet to complete.
  [[nodiscard]] virtual bool busy() const noexcept { return false; }
  // Whether the owner must poll again before it sleeps.
  [[nodiscard]] virtual bool has_unflushed() const noexcept { return false; }
  // From any thread: whether poll() would do anything.
  [[nodiscard]] virtual bool has_work() const noexcept { return false; }
  [[nodiscard]] bool does_io() const noexcept { return does_io_; }

  // That of the P which an M holds while it arms a waiter, and how to put another in its place.
  static poller& of(machine& runner) noexcept;
  static void replace(machine& runner, std::unique_ptr<poller> better) noexcept;
  void serve(processor& owner) noexcept { owner_ = &owner; }

 protected:
  // From any thread: has poll() called soon.
  WEFT_PER_THREAD void request_poll() noexcept;
  // Whether its P has Gs to run.
  [[nodiscard]] bool has_ready_gs() const noexcept;
  bool does_io_ = false;

 private:
  processor* owner_ = nullptr;
  parker sleeper_;
  unsigned vain_spins_ = 0;  // in a row
  unsigned sleeps_until_spin_ = 0;
};

// One for each runtime.
class backend {
 public:
  virtual ~backend() = default;

  // That of the runtime whose G or blocking call is running on this thread, or null.
  static backend* find_current() noexcept;

  [[nodiscard]] virtual std::string_view name() const noexcept { return "epoll"; }
  virtual std::unique_ptr<poller> make_poller() { return std::make_unique<poller>(); }
  virtual std::unique_ptr<thread_io> make_thread_io() { return std::make_unique<thread_io>(); }
  [[nodiscard]] virtual time_point now() const noexcept { return std::chrono::steady_clock::now(); }
};

}  // namespace weft::detail
