// The one way by which diagnostics and the simulator see into the executor, which includes neither.
// The virtual functions tell them what happens, and the others let them look and steer.
//
// While nothing intercepts, an M pays one branch for each G that it resumes.
#pragma once

#include <sys/types.h>

#include <functional>
#include <source_location>
#include <vector>

#include <weft/sched/executor/internal/blocking_call.h>
#include <weft/sched/stats.h>
#include <weft/sched/time/clock.h>

namespace weft::detail {

class hooks {
 public:
  struct place {
    unsigned processor;
    pid_t thread;
  };
  struct thread_view {
    pid_t thread;
    routine* running;  // it may be gone
    std::source_location origin;
    bool has_processor;
  };

  explicit hooks(scheduler& home) noexcept : home_(home) {}
  virtual ~hooks() = default;

  // These two are called only while something intercepts. The first gives the G to resume in place
  // of `offered`, and the second must call its run().
  virtual routine& choose(place where, routine& offered) noexcept = 0;
  virtual strand::pause run_turn(place where, routine& chosen) noexcept = 0;
  // Must call its run().
  virtual void run_call(place where, blocking_call& call) noexcept = 0;
  // With single_thread, the call has run in place. Wakes it, now or later.
  virtual void end_inline_call(blocking_call& call) noexcept = 0;
  virtual void note_steal(place thief, unsigned victim, std::size_t taken) noexcept = 0;
  virtual void note_handoff(place stuck, std::source_location g) noexcept = 0;

  // Those of a runtime, which `make` makes at the first call.
  static hooks& of(scheduler& home, std::unique_ptr<hooks> (*make)(scheduler&));
  // The calling G's runtime, or an error that names `caller`.
  static scheduler& current_runtime(const char* caller);

  [[nodiscard]] statistics stats() const;
  void cancel_all() noexcept;
  [[nodiscard]] time_point now() const noexcept;
  [[nodiscard]] unsigned procs() const noexcept;
  [[nodiscard]] bool forked() const noexcept;
  // Whether the caller is on the one thread that runs every G.
  [[nodiscard]] bool is_only_thread() const noexcept;
  // Adds a reason to intercept, or with -1 takes one away.
  void intercept(int change) noexcept;

  // The Ms that are running a G, or about to.
  [[nodiscard]] std::vector<thread_view> threads() const;
  [[nodiscard]] std::vector<cancel_node*> roots() const;
  // While no G is resumed. An entry of a queue, such as `offered`, may stand for several Gs.
  void for_each_queued(const std::function<void(routine&)>& visit) const;
  static void for_each_in(routine& entry, const std::function<void(routine&)>& visit);

  // With single_thread, on that thread. The first empties the queues.
  void take_queued(std::vector<routine*>& into) noexcept;
  void put_back(routine& entry) noexcept;
  void request_poll() noexcept;
  void end_drive() noexcept;
  void seed_select(std::uint64_t seed) noexcept;

 protected:
  scheduler& home_;
};

}  // namespace weft::detail
