// What the Ms of a runtime share: the Ps, the global queue, and the lists of who is idle.
//
// The wake-up protocol. Waking a thread for each new G would cost more than most Gs do, and waking
// none would leave work beside an idle P. So a thread is woken only if a P is idle and no M is
// searching, and each side looks at the other after a fence:
//
//   whoever queues a G                an M that stops searching, or finds nothing
//     publish the G                     ++idle, --searching
//     fence                             fence
//     if (idle && !searching) wake      if (any queue holds a G && idle && !searching) wake
//
// At least one of them sees the other's write. The M that is woken counts as searching from then
// on; it may be the very one that was about to sleep. No periodic wake-up covers for this.
//
// One mutex guards everything here that is not atomic. A thread outside the runtime does all that
// it has to under that mutex, so the runtime may be destroyed as soon as the G it queued has run.
#pragma once

#include <atomic>
#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include <weft/core/task/failure.h>
#include <weft/sched/executor/internal/exit_guard.h>
#include <weft/sched/executor/internal/global_queue.h>
#include <weft/sched/executor/internal/machine.h>
#include <weft/sched/executor/options.h>
#include <weft/sched/internal/process.h>
#include <weft/sched/stats.h>

namespace weft::detail {

class error_sink;
class monitor;

class scheduler {
 public:
  static constexpr unsigned most_procs = 1024;

  // `settings.procs` is not zero. Throws if a setting makes no sense, or a resource is lacking.
  scheduler(options settings, std::unique_ptr<detail::backend> io);
  scheduler(const scheduler&) = delete;
  scheduler& operator=(const scheduler&) = delete;
  ~scheduler();

  // The one whose G or blocking call is running on this thread, or null.
  WEFT_PER_THREAD static scheduler* find_current() noexcept;
  // The same, or an error that names `caller`.
  static scheduler& current(const char* caller);
  // Whether this thread is in one of its Gs or calls, also with another scheduler on top of that.
  [[nodiscard]] WEFT_PER_THREAD bool encloses_caller() const noexcept;

  [[nodiscard]] const options& settings() const noexcept { return settings_; }
  [[nodiscard]] detail::backend& backend() const noexcept { return *backend_; }
  [[nodiscard]] const std::shared_ptr<error_sink>& errors() const noexcept { return errors_; }
  [[nodiscard]] detail::observer& observer() const noexcept { return *observer_; }
  [[nodiscard]] bool forked() const noexcept { return process_.forked(); }
  [[nodiscard]] bool made_during_exit() const noexcept { return made_during_exit_; }
  void check_process() const;
  [[nodiscard]] bool can_fence_threads() const noexcept { return can_fence_threads_; }

  [[nodiscard]] unsigned procs() const noexcept { return procs_.load(std::memory_order_relaxed); }
  WEFT_PER_THREAD unsigned set_procs(unsigned count);
  statistics stats();

  // Every P that was ever enabled. Pairs with the release in add_processors().
  [[nodiscard]] unsigned processor_count() const noexcept {
    return processor_count_.load(std::memory_order_acquire);
  }
  [[nodiscard]] processor& processor_at(unsigned index) const noexcept {
    return *processors_[index];
  }

  // --- Starting and stopping (scheduler.cc) ---

  // Queues a new G from a thread that is not one of its Ms. False if the runtime has ended.
  bool admit(routine& added) noexcept;
  // Cancels every G, those started later too.
  void cancel_all() noexcept;
  // Whether cancel_all() has begun.
  [[nodiscard]] bool is_stopping() noexcept;
  // Cancels every G and waits for them and for every thread. Not from one of its own Gs.
  void shutdown() noexcept;
  // Whether no G is alive and cancel_all() was never called.
  [[nodiscard]] bool is_fresh() noexcept;

  // With options::single_thread, a thread takes its turn, which throws if another has it, and then
  // may drive(): run Gs, as machine::run() says.
  void take_turn();
  void end_turn() noexcept;
  void drive(bool patient) noexcept;
  // From a G that drive() is running: makes it return.
  void end_drive() noexcept;
  // From now on, a drive() that leaves work behind rings the P's bell.
  void serve_host() noexcept { hosted_ = true; }

  // --- Queues and sleep (scheduler_idle.cc) ---

  void inject(routine& added) noexcept;
  void inject(std::span<routine* const> added) noexcept;
  [[nodiscard]] bool has_global_work() const noexcept {
    return global_size_.load(std::memory_order_relaxed) != 0;
  }
  // Fills the start of `room` with one P's share, and gives that part.
  std::span<routine*> take_global(std::span<routine*> room) noexcept;

  // After publishing a G and a fence.
  void wake_searcher() noexcept {
    if (idle_count_.load() != 0 && searching_.load() == 0) [[unlikely]]
      wake_searcher_slowly();
  }
  void announce_work() noexcept {
    full_fence();
    wake_searcher();
  }
  // False if enough Ms are searching already.
  bool start_searching() noexcept;
  void stop_searching() noexcept;

  // Makes sure that an M soon tends to the P.
  void attend(processor& wanted) noexcept;

  enum class verdict : std::uint8_t {
    look_again,
    poll,   // sleep on the P, then call stop_polling()
    sleep,  // the M has given up its P, and is among the sleepers
    finished,
  };
  verdict idle(machine& self) noexcept;
  void stop_polling(machine& self) noexcept;

  // --- Threads (scheduler_threads.cc) ---

  // Until the M is given a P or a call. False if it is to exit. `listed` says that it has been put
  // among the sleepers already; it may have been taken from there since.
  bool sleep(machine& self, bool listed) noexcept;
  // Finds a P for an M whose own was taken.
  bool rejoin(machine& self) noexcept;

  // Sets `self.call`, and takes its P, if the M is to run the call itself.
  void begin_call(machine& self, blocking_call& call) noexcept;
  // True if the call was still queued.
  bool withdraw_call(blocking_call& call) noexcept;
  // Gives the M the next call, or else a P if one is free.
  void end_call(machine& self, std::chrono::nanoseconds took) noexcept;

 private:
  friend class census;
  friend class monitor;
  friend class detail::observer;
  using lock = std::unique_lock<std::mutex>;

  void add_processors(unsigned count);
  void wake_searcher_slowly() noexcept;
  void look_once_more() noexcept;
  [[nodiscard]] bool has_work_to_take() const noexcept;
  void live(machine& self) noexcept;

  // These need the mutex.
  [[nodiscard]] statistics totals() const noexcept;
  bool check_finished() noexcept;
  void push_global(std::span<routine* const> added) noexcept;
  void wake_searcher_locked() noexcept;
  void attend_locked(processor& wanted) noexcept;
  void list_idle(processor& resting) noexcept;
  void unlist_idle(processor& wanted) noexcept;
  void assign(processor& wanted, machine& owner) noexcept;
  void set_free(processor& given_up) noexcept;
  void mark_running(processor& wanted) noexcept;
  bool rouse(processor& wanted, bool to_search) noexcept;
  machine* find_spare(bool for_call) noexcept;
  machine* start_thread() noexcept;
  void wake_spare(machine& spare) noexcept;
  [[nodiscard]] bool has_surplus() const noexcept { return machines_.size() - retiring_ > procs(); }
  bool find_processor(machine& self) noexcept;
  [[nodiscard]] bool may_call() const noexcept;
  bool hand_to_spare(blocking_call& call) noexcept;

  const options settings_;
  const std::unique_ptr<detail::backend> backend_;
  const process_mark process_;
  const bool made_during_exit_ = exit_guard::is_exiting();
  const bool can_fence_threads_;
  const std::shared_ptr<error_sink> errors_;
  std::atomic<unsigned> procs_{0};
  std::atomic<unsigned> processor_count_{0};
  std::vector<std::unique_ptr<processor>> processors_;  // never reallocated
  std::mutex resize_mutex_;                             // taken before mutex_
  std::atomic<bool> turn_taken_{false};
  bool hosted_ = false;

  alignas(64) std::atomic<unsigned> idle_count_{0};
  std::atomic<unsigned> searching_{0};

  alignas(64) std::atomic<std::size_t> global_size_{0};
  std::mutex mutex_;
  global_queue global_;
  intrusive_list<processor> idle_;  // enabled, and free or polling
  std::list<machine> machines_;
  intrusive_list<machine> sleepers_;
  std::size_t retiring_ = 0;  // among machines_
  std::thread last_retired_;
  intrusive_list<blocking_call> queued_calls_;
  unsigned calls_ = 0;           // running
  bool calls_are_long_ = false;  // so a P that is lent out should be handed on at once
  bool stopping_ = false;
  bool finished_ = false;
  std::condition_variable on_finished_;
  statistics counted_;  // by those that hold the mutex, and by Ms that have retired
  std::unique_ptr<monitor> monitor_;
  // Last, so that its thread has ended before anything else goes.
  const std::unique_ptr<detail::observer> observer_;
};

}  // namespace weft::detail
