// A runtime: it owns the parts, connects them, and knows when the last G has ended. Its one lock
// is for set_procs().
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include <weft/sched/executor/internal/driver.h>
#include <weft/sched/executor/internal/exit_guard.h>
#include <weft/sched/executor/internal/idle_set.h>
#include <weft/sched/executor/internal/machine.h>
#include <weft/sched/executor/options.h>
#include <weft/sched/internal/process.h>

namespace weft::detail {

class error_sink;

class scheduler {
 public:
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
  [[nodiscard]] detail::driver& driver() const noexcept { return *driver_; }
  [[nodiscard]] idle_set& idle() noexcept { return idle_; }
  [[nodiscard]] global_queue& global() noexcept { return global_; }
  [[nodiscard]] const std::shared_ptr<error_sink>& errors() const noexcept { return errors_; }
  [[nodiscard]] bool forked() const noexcept { return process_.forked(); }
  [[nodiscard]] bool made_during_exit() const noexcept { return made_during_exit_; }
  void check_process() const;
  [[nodiscard]] bool can_fence_threads() const noexcept { return can_fence_threads_; }

  // A P past this number serves its timers and requests, but runs no G.
  [[nodiscard]] unsigned procs() const noexcept { return procs_.load(std::memory_order_relaxed); }
  WEFT_PER_THREAD unsigned set_procs(unsigned count);
  // Every P and, newest first, every M that there has been. They live as long as the scheduler.
  [[nodiscard]] std::span<const std::unique_ptr<processor>> processors() const noexcept {
    return {processors_.data(), processor_count_.load(std::memory_order_acquire)};
  }
  [[nodiscard]] machine* machines() const noexcept { return machines_.newest.load(); }
  machine& add_machine();
  statistics stats();

  // Null until there are some. The first that are offered stay.
  [[nodiscard]] detail::hooks* hooks() const noexcept { return hooks_.load(); }
  void offer_hooks(std::unique_ptr<detail::hooks> made) noexcept;
  // While there is a reason, Ms go by way of the hooks and the throttle to resume a G.
  void intercept(int change) noexcept { interceptors_.fetch_add(change); }
  [[nodiscard]] bool is_intercepted() const noexcept {
    return interceptors_.load(std::memory_order_acquire) != 0;
  }

  // Queues a new G from a thread that is not one of its Ms. False if the runtime has ended.
  bool admit(routine& added) noexcept;
  // Cancels every G, those started later too.
  void cancel_all() noexcept;
  [[nodiscard]] bool is_stopping() const noexcept { return stopping_.load(); }
  // Whether it is stopping, and no G is left. The first to find that stops the driver.
  bool check_finished() noexcept;
  // Cancels every G and waits for them and for every thread. Not from one of its own Gs.
  void shutdown() noexcept;
  // Whether no G is alive and cancel_all() was never called.
  [[nodiscard]] bool is_fresh() noexcept { return !is_stopping() && !has_gs(admitted_.load()); }

  // Queues Gs in the global queue, from a thread of the runtime.
  void inject(std::span<routine* const> added) noexcept;
  void inject(routine& added) noexcept { inject(std::array{&added}); }
  // From any other. The runtime may be destroyed as soon as the G has run, and waits for this.
  void inject_from_outside(routine& added) noexcept;

  // The two sides of the protocol in idle_set.h. wake_searcher() is the first without its fence.
  void announce_work() noexcept {
    full_fence();
    wake_searcher();
  }
  void wake_searcher() noexcept {
    if (idle_.may_need_searcher()) [[unlikely]]
      wake_idle_processor();
  }
  void second_look() noexcept;
  [[nodiscard]] WEFT_PER_THREAD bool has_work_to_take() noexcept;
  // Makes sure that an M soon polls the P.
  void wake(processor& wanted) noexcept;

 private:
  struct machine_list {
    ~machine_list();
    std::atomic<machine*> newest{nullptr};
  };
  static constexpr std::uint64_t finished = std::uint64_t{1} << 63U;

  void add_processors(unsigned count);
  void wake_idle_processor() noexcept;
  [[nodiscard]] bool has_gs(std::uint64_t admitted) const noexcept;

  const options settings_;
  const std::unique_ptr<detail::backend> backend_;
  const process_mark process_;
  const bool made_during_exit_ = exit_guard::is_exiting();
  const bool can_fence_threads_;
  const std::shared_ptr<error_sink> errors_;
  std::atomic<int> interceptors_{0};
  std::atomic<detail::hooks*> hooks_{nullptr};
  std::atomic<bool> stopping_{false};
  std::atomic<unsigned> procs_{0};
  std::atomic<unsigned> processor_count_{0};
  std::vector<std::unique_ptr<processor>> processors_;  // never reallocated
  machine_list machines_;
  std::unique_ptr<detail::driver> driver_;
  std::mutex resizer_;

  idle_set idle_;
  global_queue global_;
  // Only threads outside the runtime write these.
  alignas(64) std::atomic<std::uint64_t> admitted_{0};  // Gs, and the bit `finished`
  std::atomic<unsigned> visitors_{0};
};

}  // namespace weft::detail
