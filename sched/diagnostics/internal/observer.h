// The executor's hooks, as a dump, a trace and the simulator use them.
//
// A G's frames change only while it runs. So a dump lets no G be resumed, and reads all but those
// that are running. As when a P is taken (machine.h), the other side pays for the fence:
//
//   M, before it resumes a G            the dump
//     running = G                         intercept
//     if (intercepted) choose()           membarrier()
//     resume and settle the G             read every M's `running`
//
// Either the M stops in choose(), or the dump sees its G. An M never stops while it holds a lock,
// or inside a G. Gs that run on may still wake, cancel and start others, which only queues those.
#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <vector>

#include <weft/sched/diagnostics/internal/dump_signals.h>
#include <weft/sched/diagnostics/internal/recorder.h>

namespace weft::detail {

// Makes the choices of a single_thread runtime that are otherwise left to its queues.
class director {
 public:
  // Gives the G to resume. It may keep `offered` and take Gs from the queues, as long as it leaves
  // one there while it keeps any.
  virtual routine& choose(hooks& executor, routine& offered) noexcept = 0;
  [[nodiscard]] virtual const std::vector<routine*>& kept() const noexcept = 0;
  // The call has run in place. Wakes it, now or later.
  virtual void end_call(blocking_call& call) noexcept = 0;
  virtual void dump_on_signal(int signal) = 0;
  // What a dump says about where a G is, after its name.
  [[nodiscard]] virtual std::string whereabouts(const routine& member) const = 0;

 protected:
  ~director() = default;
};

class observer final : public hooks {
 public:
  explicit observer(scheduler& home) noexcept : hooks(home) {}
  // It is made at the first call.
  static observer& of(scheduler& home);

  // Before any G runs.
  void direct(director& chosen) noexcept;

  // While one exists, no G is resumed.
  class standstill {
   public:
    explicit standstill(observer& of);
    standstill(const standstill&) = delete;
    standstill& operator=(const standstill&) = delete;
    ~standstill() { end(); }

    std::vector<thread_view> running;  // the caller too
    std::vector<routine*> held;        // taken from their queues, and about to run

   private:
    bool look();
    void end() noexcept;

    observer& of_;
    std::lock_guard<std::mutex> only_one_;
  };

  void dump_on_signal(int signal);

  director* directed_by = nullptr;
  recorder trace{*this};

 private:
  routine& choose(place where, routine& offered) noexcept override;
  strand::pause run_turn(place where, routine& chosen) noexcept override {
    return trace.run_turn(where, chosen);
  }
  void run_call(place where, blocking_call& call) noexcept override { trace.run_call(where, call); }
  void end_inline_call(blocking_call& call) noexcept override {
    directed_by != nullptr ? directed_by->end_call(call) : call.wake();
  }
  void note_steal(place thief, unsigned victim, std::size_t taken) noexcept override {
    trace.note({.what = trace_event::kind::steal, .victim = victim, .taken = taken}, thief);
  }
  void note_handoff(place stuck, std::source_location g) noexcept override {
    trace.note({.what = trace_event::kind::handoff, .origin = g}, stuck);
  }

  std::mutex standstill_mutex_;
  std::mutex gate_;
  std::condition_variable gate_changed_;
  std::atomic<bool> halted_{false};
  std::vector<pid_t> stopped_;
  dump_signals signals_{home_};  // last, so that its threads have ended before the rest goes
};

}  // namespace weft::detail
