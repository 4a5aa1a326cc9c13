// A G's wait for a function that blocks. The G parks; an M that has no P runs the function, and
// then wakes the G. scheduler_threads.cc picks the M.
#pragma once

#include <weft/sched/waiter.h>

namespace weft::detail {

class blocking_call : public waiter {
 public:
  bool start(strand& self) { return begin(self, strand::pause::arm); }
  [[nodiscard]] const char* waits_for() const noexcept override { return "a blocking call"; }

  // Calls the function with a strand of its own, which inherits the G's task_locals.
  WEFT_PER_THREAD void run() noexcept;

 protected:
  blocking_call() = default;
  blocking_call(blocking_call&&) noexcept = default;
  ~blocking_call() = default;

 private:
  virtual void invoke() = 0;
  virtual void fail(failure error) noexcept = 0;
  virtual void request_stop() noexcept = 0;

  bool enlist() final { return false; }
  void arm(machine& runner) noexcept final;
  bool withdraw() noexcept final;
};

}  // namespace weft::detail
