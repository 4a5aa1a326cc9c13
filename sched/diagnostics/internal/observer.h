// What watches a runtime's Ms, or steers them: a dump, a trace, or the simulator. While there is
// none, an M pays one branch for each G that it resumes.
//
// A G's frames change only while it runs. So a dump lets no G be resumed, and reads all but those
// that are running. As when a P is taken (machine.h), the other side pays for the fence:
//
//   M, before it resumes a G            the dump
//     running = G                         observed = true, in every M
//     if (observed) admit()               membarrier()
//     resume and settle the G             read every M's `running`
//
// Either the M stops in admit(), or the dump sees its G. An M never stops while it holds a lock, or
// inside a G. Gs that run on may still wake, cancel and start others, which only queues those.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <source_location>
#include <vector>

#include <weft/sched/diagnostics/internal/recorder.h>

namespace weft::detail {

class blocking_call;
class dump_signals;

// Makes the choices of a single_thread runtime that are otherwise left to its queues.
class director {
 public:
  // Gives the G to resume. It may keep `offered` and take Gs from the queues, as long as it leaves
  // one there while it keeps any.
  virtual routine& choose(machine& runner, routine& offered) noexcept = 0;
  [[nodiscard]] virtual const std::vector<routine*>& kept() const noexcept = 0;
  // The call has run in place. Wakes it, now or later.
  virtual void end_call(blocking_call& call) noexcept = 0;
  virtual void dump_on_signal(int signal) = 0;
  // What a dump says about where a G is, after its name.
  [[nodiscard]] virtual std::string whereabouts(const routine& member) const = 0;

 protected:
  ~director() = default;
};

class observer {
 public:
  explicit observer(scheduler& home) noexcept;
  observer(const observer&) = delete;
  observer& operator=(const observer&) = delete;
  ~observer();

  // Under the scheduler's lock: what a new M's `observed` is.
  [[nodiscard]] bool wants_machines() const noexcept { return reasons_ != 0; }
  // Adds a reason for the Ms to come by admit(), or with -1 takes one away.
  void tell_machines(int change) noexcept;

  // By an M that is about to resume `offered`. Gives the G to resume instead.
  routine& admit(machine& runner, routine& offered) noexcept;

  // Before any G runs.
  void direct(director& chosen) noexcept;

  struct running_g {
    const routine* id;  // it may be gone
    std::source_location origin;
  };

  // While one exists, no G is resumed.
  class standstill {
   public:
    explicit standstill(observer& of);
    standstill(const standstill&) = delete;
    standstill& operator=(const standstill&) = delete;
    ~standstill() { end(); }

    std::vector<running_g> running;  // the caller too
    std::vector<routine*> held;      // taken from their queues, and about to run

   private:
    bool look();
    void end() noexcept;

    observer& of_;
    std::lock_guard<std::mutex> only_one_;
  };

  void dump_on_signal(int signal);

  director* directed_by = nullptr;
  recorder trace;

 private:
  scheduler& home_;
  int reasons_ = 0;  // under the scheduler's lock
  std::mutex standstill_mutex_;

  std::mutex gate_;  // taken before the scheduler's lock
  std::condition_variable gate_changed_;
  std::atomic<bool> halted_{false};
  std::vector<const machine*> stopped_;

  std::once_flag signals_made_;
  std::unique_ptr<dump_signals> signals_;
};

}  // namespace weft::detail
