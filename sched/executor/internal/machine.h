// M: a thread that runs Gs while it holds a P.
//
//   sleeping --given a P--> scheduling <--> in a G or a call --P taken by the monitor--> stalled
//    ^  ^  |                 |      ^                                                      |
//    |  '--|--nothing to do--'      '------------- finds a free P -------------------------|
//    |     '----given a call---> in a blocking call ---------------------------------------|
//    '----------------------------------------------- finds none --------------------------'
//
// Taking a P from an M that did not announce itself costs the M no locked instruction:
//
//   M, before it uses its P            the monitor
//     inside = true                      swap tenure from held to contested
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
#include <cstdint>
#include <memory>
#include <source_location>

#include <weft/core/context/internal/context.h>
#include <weft/sched/executor/internal/hooks.h>
#include <weft/sched/executor/internal/processor.h>
#include <weft/sched/executor/internal/thread_pool.h>
#include <weft/sched/executor/internal/throttle.h>
#include <weft/sched/executor/internal/time_slice.h>

namespace weft::detail {

// Its functions are for its own thread, except where noted.
class alignas(64) machine final : public worker {
 public:
  // This thread's M, or null. Only for functions that cannot change threads: see WEFT_PER_THREAD.
  static constinit thread_local machine* here;

  explicit machine(scheduler& home);

  // Runs Gs on the calling thread until the runtime ends, the M retires, or leave_loop() is called.
  // Unless it `may_sleep`, it also returns when it has nothing to do, or after a while. False if it
  // was told to leave, or its while was up.
  bool run(bool may_sleep) noexcept;
  void leave_loop() noexcept;
  // The M that this thread was when run() began, as with wait() in a blocking call, or null.
  [[nodiscard]] const machine* outer() const noexcept { return outer_; }
  // In a child of fork(), cuts the calling thread off from the parent's runtime.
  static void leave_behind() noexcept;

  // The P that it holds, or held last.
  [[nodiscard]] processor& last_processor() const noexcept { return *processor_; }
  void acquire(processor& taken) noexcept;
  // Puts its P, which has nothing to do or to watch, in the idle set.
  void free_processor() noexcept;
  void share_processor() noexcept;

  // These queue a G on its P, or if it has none in the global queue, and tell other Ps.
  void push_next(routine& woken) noexcept;
  void push_back(routine& added) noexcept;
  // As push_next(), but it gives false if that takes more than a few plain instructions.
  bool try_push_next(routine& woken) noexcept;

  // While it arms the call: has it run as soon as its G is parked.
  void run_next(blocking_call& call) noexcept { call_ = &call; }
  // Keeps the G that it is running, and no other, until every copy of the result has gone.
  std::shared_ptr<const void> pin(routine& caller);
  [[nodiscard]] bool is_pinned() const noexcept { return pinned_ != nullptr; }

  struct assignment {
    detail::processor* processor = nullptr;
    bool searching = false;
    blocking_call* call = nullptr;
  };
  // By whoever took it from the pool. Wakes it.
  void give(assignment next) noexcept {
    assignment_ = next;
    signal.unpark();
  }

  // From any thread. The G that it is running or ran last may be gone, and is null while it looks
  // for work.
  [[nodiscard]] routine* running() const noexcept { return running_.load(acquiring); }
  [[nodiscard]] std::source_location origin() const noexcept { return origin_.load(relaxed); }
  [[nodiscard]] throttle::site site() const noexcept { return site_.load(relaxed); }
  // That of the blocking call that it is in, or null.
  [[nodiscard]] call_history* calling() const noexcept { return calling_.load(relaxed); }
  [[nodiscard]] bool in_users_code() const noexcept { return !inside_.load(relaxed); }
  [[nodiscard]] bool is_in_turn() const noexcept { return in_users_code() || running() != nullptr; }
  [[nodiscard]] bool has_processor() const noexcept {
    return tenure_.load(relaxed) != tenure::lost;
  }
  [[nodiscard]] processor& held() const noexcept { return *held_.load(acquiring); }
  [[nodiscard]] pid_t thread() const noexcept { return thread_.load(relaxed); }
  [[nodiscard]] hooks::place place() const noexcept { return {held().index, thread()}; }
  // All but `finished`, which must be summed first.
  void add_counts_to(statistics& sum) const noexcept;
  // By the monitor. Gives the P, or null if the M is not in users' code.
  processor* seize() noexcept;

  struct counters {
    counter turns, spawned, finished, children, parked, stolen, probed, from_global, sleeps, wakes;
    counter blocking_in_place, blocking_on_spare, blocking_queued;
    counter rejoined_own, rejoined_other, rejoined_global;
  };

  scheduler& home;
  const std::unique_ptr<thread_io> io;
  machine* older = nullptr;
  unsigned index = 0;
  counters counted;
  context own_context;  // while it runs a fiber that is a G; the control words are those of run()
  const routine* calling_for = nullptr;  // the G whose blocking call it is in
  std::uint64_t select_draws = 0;  // its own, and the same in each run, so that a seed replays

 private:
  friend class processor_guard;
  friend class last_word;
  enum class tenure : std::uint8_t { held, fenced, contested, lost };
  static constexpr auto relaxed = std::memory_order_relaxed, acquiring = std::memory_order_acquire;

  void work() noexcept override;

  // False if it has no P.
  bool enter() noexcept { return enter_undisputed() || dispute(); }
  bool enter_undisputed() noexcept {
    inside_.store(true, relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    return __builtin_expect(tenure_.load(relaxed) == tenure::held, true);
  }
  // Pairs with the acquire in seize().
  void leave() noexcept { inside_.store(false, std::memory_order_release); }
  void release() noexcept { tenure_.store(tenure::lost, relaxed); }
  bool dispute() noexcept;
  std::uint32_t draw() noexcept { return (random_ = random_ * 1664525 + 1013904223) >> 16U; }

  // machine.cc: running Gs.
  routine* choose(routine* follower) noexcept;
  routine* choose_at_checkpoint(routine* follower) noexcept;
  routine* execute(routine& chosen) noexcept;
  routine* execute_intercepted(routine& offered) noexcept;
  template <bool Intercepted>
  routine* resume(routine& chosen) noexcept;
  bool go_straight_to(processor& mine, routine& follower) noexcept;
  routine* after_recall(routine& recalled) noexcept;
  routine* after_pause(routine& paused) noexcept;
  routine* after_fork(processor& mine, routine& parent) noexcept;
  routine* after_child(processor* mine, routine& ended) noexcept;
  void announce() noexcept;
  void poll_events() noexcept;
  bool send_alone() noexcept;

  // machine_search.cc: finding them.
  routine* find_work() noexcept;
  routine* look_nearby() noexcept;
  bool hands_over(routine& woken) noexcept;
  routine* pop_local() noexcept;
  void refill(std::uint32_t most) noexcept;
  routine* search(bool& busy_victim) noexcept;
  bool count_steal(const processor& victim, std::size_t taken) noexcept;
  bool go_idle() noexcept;
  void stop_polling() noexcept;
  bool sleep() noexcept;

  // machine_stall.cc: running without a P.
  bool keeps_processor(routine* paused) noexcept;
  routine* after_stall(routine& paused) noexcept;
  routine* rejoin(routine* follower) noexcept;
  void run_call(blocking_call& call) noexcept;
  routine* run_calls() noexcept;
  static void pass_to_own_thread(routine& pinned) noexcept;

  std::atomic<bool> inside_{true};
  std::atomic<tenure> tenure_{tenure::lost};
  tenure when_held_;
  bool delivering_ = false;  // completions, timers or a last_word: Gs are queued unannounced
  bool took_few_ = false;    // the last time that it took Gs from elsewhere
  bool searching_ = false;
  bool polling_ = false;  // it put its P in the idle set, and kept it
  bool leaving_ = false;
  bool may_sleep_ = true;
  time_slice slice_;
  processor* processor_;
  std::atomic<routine*> running_{nullptr};
  std::atomic<std::source_location> origin_;
  blocking_call* call_ = nullptr;
  std::uint32_t polls_ = 0;
  std::uint32_t random_;
  std::uint32_t lone_wakes_ = 0;  // sleeps in a row that ended with one G ready
  time_point lone_wakes_began_;
  std::atomic<processor*> held_;  // as `processor_`, for other threads
  std::atomic<pid_t> thread_{0};
  std::atomic<throttle::site> site_{0};
  std::atomic<call_history*> calling_{nullptr};
  assignment assignment_;
  routine* pinned_ = nullptr;
  std::weak_ptr<const void> pin_;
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

// For a G that starts or wakes one other, and then pauses or ends. If its P has nothing else to
// run, it is about to run that one, and so no other P is woken.
class [[nodiscard]] last_word {
 public:
  WEFT_PER_THREAD last_word() noexcept;
  last_word(const last_word&) = delete;
  last_word& operator=(const last_word&) = delete;
  ~last_word() {
    if (quieted_ != nullptr) quieted_->delivering_ = false;
  }

 private:
  machine* quieted_ = nullptr;
};

}  // namespace weft::detail
