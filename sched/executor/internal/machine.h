// M: a thread that runs Gs while it holds a P.
//
//   sleeping --given a P--> scheduling <--> in a G --P taken by the monitor--> stuck
//    ^  ^  |                 |   |  ^                                           |
//    |  '--|--nothing to do--'   |  '------- finds a free P -----.--------------'
//    |     |                     v                               |
//    |     '----given a call---> in a blocking call -------------|
//    '------------------------------------------ finds none -----'
//
// Taking a P from an M that did not announce itself costs the M no locked instruction:
//
//   M, before it uses its P            the monitor
//     inside = true                      tenure = contested
//     if (tenure != held) dispute()      membarrier()
//     ...                                if (!inside) swap tenure from contested to lost
//     inside = false
//
// The membarrier puts a fence somewhere in the M's sequence. If it falls before the store, the M
// sees `contested`; if after, the monitor sees `inside`, or else all that the M did in there. An M
// that sees `contested` swaps it back to `held`, and whichever swap comes first decides. Where the
// kernel refuses membarrier, tenure is `fenced` in place of `held`, and the M pays for a fence.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <cassert>
#include <condition_variable>
#include <cstdint>
#include <source_location>
#include <span>
#include <thread>

#include <weft/core/context/internal/context.h>
#include <weft/sched/executor/internal/processor.h>
#include <weft/sched/stats.h>

namespace weft::detail {

class blocking_call;
class observer;

class alignas(64) machine : public list_link {
 public:
  enum class tenure : std::uint8_t { held, fenced, contested, lost };

  // This thread's M, or null. Only for functions that cannot change threads: see WEFT_PER_THREAD.
  static constinit thread_local machine* here;

  machine(scheduler& home, processor& first) noexcept;

  // Runs Gs on the calling thread until the runtime ends, the M retires, or leave_loop() is called.
  // A `patient` one sleeps when it has nothing to do; any other returns then, or after a while.
  // False if it was told to leave, or its while was up.
  bool run(bool patient) noexcept;
  void leave_loop() noexcept { leaving_ = true; }
  // The M that this thread was when run() began, as with wait() in a blocking call, or null.
  [[nodiscard]] const machine* outer() const noexcept { return outer_; }

  // In a child of fork(), cuts the calling thread off from the parent's runtime.
  static void leave_behind() noexcept;

  // The P that it holds, or held last.
  [[nodiscard]] processor& last_processor() const noexcept { return *processor_; }
  // The G that it is running or ran last, which may be gone. Null while it looks for work.
  [[nodiscard]] routine* running() const noexcept {
    // Pairs with the releases in execute() and find_work().
    return running_.load(std::memory_order_acquire);
  }

  // These queue a G on its P, or if it has none in the global queue, and tell other Ps.
  void push_next(routine& woken) noexcept;
  void push_back(routine& added) noexcept;
  // The first, but false if it takes more than a few plain instructions.
  bool try_push_next(routine& woken) noexcept;
  // Needs the P.
  void share_processor() noexcept;

  // Under the scheduler's lock.
  void acquire(processor& taken) noexcept;
  void release() noexcept { tenure_.store(tenure::lost, std::memory_order_relaxed); }

  // By the monitor, under the scheduler's lock. seize() fails if the M is not in users' code.
  bool seize() noexcept;
  [[nodiscard]] bool in_users_code() const noexcept {
    return !inside_.load(std::memory_order_relaxed);
  }
  [[nodiscard]] std::source_location running_origin() const noexcept {
    return origin_.load(std::memory_order_relaxed);
  }

  // All but `finished`, which must be summed first.
  void add_counts_to(statistics& sum) const noexcept;

  struct counters {
    counter spawned, finished, forked, parked, stolen, overflowed, from_global;
  };

  scheduler& home;
  counters counted;
  submitter requests;
  context own_context;  // while it runs a fiber that is a G; the control words are those of run()
  const routine* calling_for = nullptr;  // the G whose blocking call it is in
  std::uint64_t select_draws = 0;  // its own, and the same in each run, so that a seed replays
  // Sends it by way of the observer. Written under the scheduler's lock.
  std::atomic<bool> observed;
  // It waits for the scheduler's lock, to queue a G or to tell of one.
  std::atomic<bool> awaits_lock{false};

  // Under the scheduler's lock.
  bool computing = false;  // since its P was taken, when the monitor last looked
  bool retired = false;
  pid_t thread_id = 0;
  std::condition_variable wakeup;
  std::thread thread;
  // The same while it is among the sleepers, and its own otherwise.
  blocking_call* call = nullptr;  // to run next
  bool searching = false;

 private:
  friend class observer;
  friend class processor_guard;

  // False if it has no P.
  bool enter() noexcept { return enter_undisputed() || dispute(); }
  bool enter_undisputed() noexcept {
    inside_.store(true, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    return __builtin_expect(tenure_.load(std::memory_order_relaxed) == tenure::held, true);
  }
  // Pairs with the acquire in seize().
  void leave() noexcept { inside_.store(false, std::memory_order_release); }
  bool dispute() noexcept;
  [[nodiscard]] bool has_processor() const noexcept {
    return tenure_.load(std::memory_order_relaxed) != tenure::lost;
  }

  // machine.cc: running Gs.
  routine* choose(routine* follower) noexcept;
  routine* choose_at_beat(routine* follower) noexcept;
  routine* execute(routine& chosen) noexcept;
  routine* execute_observed(routine& offered) noexcept;
  template <bool Observed>
  routine* resume(routine& chosen) noexcept;
  template <bool Observed>
  strand::pause take_turn(processor& mine, routine& chosen) noexcept;
  bool go_straight_to(processor& mine, routine& follower) noexcept;
  routine* after_pause(routine& paused) noexcept;
  routine* after_fork(processor& mine, routine& parent) noexcept;
  routine* after_child(processor* mine, routine& ended) noexcept;
  routine* after_end(routine& ended) noexcept;
  routine* after_stall(routine& paused) noexcept;
  routine* rejoin(routine* follower) noexcept;
  void enqueue(routine& added) noexcept;
  void push_fork(routine& child) noexcept;
  void overflow(routine& added) noexcept;
  void announce() noexcept;
  void tend() noexcept;

  // machine_search.cc: finding them.
  routine* find_work() noexcept;
  routine* look_nearby() noexcept;
  routine* pop_local() noexcept;
  void refill_from_global(std::uint32_t most) noexcept;
  void adopt(std::span<routine* const> taken) noexcept;
  routine* search(bool& busy_victim) noexcept;
  void count_steal(const processor& victim, std::size_t taken) noexcept;
  routine* steal_from(processor& victim) noexcept;
  routine* steal_next() noexcept;
  void nap() noexcept;
  void spill() noexcept;
  bool rest() noexcept;
  void run_calls() noexcept;

  static constexpr std::uint32_t beat = 61;

  std::atomic<bool> inside_{true};
  std::atomic<tenure> tenure_{tenure::lost};
  const tenure when_held_;
  bool tending_ = false;       // completions are being delivered
  bool queue_served_ = false;  // since the last beat
  bool gleaning_ = false;      // the last Gs that it took from elsewhere were few
  bool leaving_ = false;
  bool patient_ = true;
  std::uint32_t until_beat_ = beat;
  std::uint32_t beats_ = 0;
  std::uint32_t random_;
  processor* processor_;
  std::atomic<routine*> running_{nullptr};
  std::atomic<std::source_location> origin_;
  machine* outer_ = nullptr;
};

// Keeps an M's P from being taken for the length of a scope, and tells whether it has one. Every
// use of a P from inside a G goes through here.
class [[nodiscard]] processor_guard {
 public:
  explicit processor_guard(machine& self) noexcept
      : self_(self), nested_(!self.in_users_code()), holds_(self.enter()) {}
  processor_guard(const processor_guard&) = delete;
  processor_guard& operator=(const processor_guard&) = delete;
  ~processor_guard() {
    if (!nested_) self_.leave();
  }

  explicit operator bool() const noexcept { return holds_; }

 private:
  machine& self_;
  bool nested_;
  bool holds_;
};

}  // namespace weft::detail
