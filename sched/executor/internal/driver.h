// Where a runtime's Ms come from: a pool of threads, or with options::single_thread whichever
// thread calls run(). The defaults are those of the second, which has one M that never gives its P
// up.
#pragma once

#include <memory>

#include <weft/sched/stats.h>
#include <weft/sched/sync/internal/parker.h>

namespace weft::detail {

class blocking_call;
class machine;
class processor;
class scheduler;
class throttle;

class driver {
 public:
  virtual ~driver() = default;

  // Once the scheduler is whole. Throws std::system_error if no thread can be started.
  virtual void begin() {}

  // For a thread outside the runtime that waits for it. It takes a turn, which may throw, and then
  // waits until a G calls release().
  virtual void take_turn() {}
  virtual void end_turn() noexcept {}
  virtual void wait(parker& done) noexcept = 0;
  virtual void release(parker& done) noexcept = 0;
  // Once the runtime has finished. join() waits for that, and then for every thread.
  virtual void stop() noexcept {}
  virtual void join() noexcept = 0;

  virtual void begin_call(machine& self, blocking_call& call) noexcept = 0;
  // True if the call was still queued.
  virtual bool withdraw_call(blocking_call& /*call*/) noexcept { return false; }
  virtual void add_counts_to(statistics& sum) noexcept = 0;

  // Whether a P may be without an M. Only then are the rest of any use.
  [[nodiscard]] virtual bool has_threads() const noexcept { return false; }
  // Gives an M to a P that has none. With `searching`, that M has been counted as a searcher.
  virtual void start(processor& /*wanted*/, bool /*searching*/) noexcept {}
  // Gives a P that waits for a thread, if any.
  virtual processor* take_unserved() noexcept { return nullptr; }
  // As in thread_pool.
  virtual bool add_spare(machine& /*self*/) noexcept { return false; }
  virtual bool sleep(machine& /*self*/) noexcept { return false; }
  virtual void resize(unsigned /*procs*/) noexcept {}
  // A P has left the idle set.
  virtual void notice_activity() noexcept {}
  // Gives the M another call to run, or null.
  virtual blocking_call* end_call(machine& /*self*/) noexcept { return nullptr; }
  // Adds a thread that is pinned, or with -1 takes one away. False if too few would be left.
  virtual bool count_pin(int /*change*/) noexcept { return false; }
  [[nodiscard]] virtual detail::throttle* throttle() noexcept { return nullptr; }
};

std::unique_ptr<driver> make_threaded_driver(scheduler& home);

}  // namespace weft::detail
