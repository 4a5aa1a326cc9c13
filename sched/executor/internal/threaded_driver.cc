// Gives threads to Ps and to blocking calls.
//
// A call that is expected to be short runs in place, and its M keeps the P unless the monitor takes
// it: so it wakes no thread. One that is expected to be long goes to a spare M, and the P stays
// with the thread whose ring holds its waits.
#include <atomic>
#include <mutex>
#include <system_error>

#include <weft/sched/executor/internal/blocking_call.h>
#include <weft/sched/executor/internal/call_queue.h>
#include <weft/sched/executor/internal/monitor.h>
#include <weft/sched/executor/internal/scheduler.h>

namespace weft::detail {
namespace {

class threaded_driver final : public driver {
 public:
  explicit threaded_driver(scheduler& home)
      : home_(home),
        pool_(home.settings().max_threads, home.settings().thread_idle_time,
              [&home]() -> worker& { return home.add_machine(); }),
        monitor_(home, pool_, [this] { return retry(); }) {}

  void begin() override {
    pool_.keep(home_.procs());
    // With one M there is always progress; the others start when there is work for them.
    if (worker* const first = pool_.take(true); first != nullptr && pool_.add_spare(*first)) return;
    stop();
    join();
    throw std::system_error(EAGAIN, std::system_category(), "weft: cannot start a thread");
  }

  void wait(parker& done) noexcept override { done.park(); }
  void release(parker& done) noexcept override { done.unpark(); }
  void stop() noexcept override { pool_.stop(); }
  void join() noexcept override {
    const std::lock_guard only_one(joiner_);
    pool_.join();
    monitor_.stop();
  }

  [[nodiscard]] bool has_threads() const noexcept override { return true; }
  void resize(unsigned procs) noexcept override { pool_.keep(procs); }
  void notice_activity() noexcept override { monitor_.notice_activity(); }
  detail::throttle* throttle() noexcept override { return &monitor_.throttle(); }
  bool add_spare(machine& self) noexcept override { return pool_.add_spare(self); }
  bool sleep(machine& self) noexcept override {
    retry();
    return pool_.sleep(self);
  }

  void start(processor& wanted, bool searching) noexcept override {
    if (machine* const spare = take_thread()) return spare->give({&wanted, searching});
    unserved_.add(wanted.index);
    // The monitor takes the second look.
    if (searching) home_.idle().stop_searching();
    monitor_.wake();
  }

  processor* take_unserved() noexcept override {
    const std::optional<unsigned> index = unserved_.take_first(home_.processors().size());
    return index ? home_.processors()[*index].get() : nullptr;
  }

  void begin_call(machine& self, blocking_call& call) noexcept override {
    const auto queued = [&] {
      self.counted.blocking_queued.add();
      monitor_.notice_activity();
    };
    if (!calls_.begin(call, most_calls())) return queued();
    processor& mine = self.last_processor();
    const bool is_long = call.history().expects_long();
    if (is_long &&
        (mine.queues.size() != 0 || home_.global().size() != 0 || mine.needs_watching())) {
      if (machine* const spare = take_thread()) {
        self.counted.blocking_on_spare.add();
        return spare->give({.call = &call});
      }
      if (calls_.put_back(call)) return queued();
    } else if (is_long && !mine.poll_requested) {
      self.free_processor();
    }
    self.counted.blocking_in_place.add();
    self.run_next(call);
  }

  bool withdraw_call(blocking_call& call) noexcept override { return calls_.withdraw(call); }

  blocking_call* end_call(machine& self) noexcept override {
    if (!self.has_processor()) return static_cast<blocking_call*>(calls_.next(1, most_calls()));
    calls_.end();
    retry();
    return nullptr;
  }

  bool count_pin(int change) noexcept override {
    pinned_ += change;
    if (change < 0 || reserved() + calls_.running() <= home_.settings().max_threads) return true;
    pinned_ -= change;
    return false;
  }

  void add_counts_to(statistics& sum) noexcept override {
    pool_.add_counts_to(sum);
    sum.handoffs = monitor_.handoffs();
    sum.deferred = monitor_.throttle().size();
    sum.shared_locks += calls_.locks_taken();
  }

 private:
  // A new thread would inherit whatever a pinned G has done to its own, so the monitor starts it.
  WEFT_PER_THREAD machine* take_thread() noexcept {
    WEFT_THIS_THREAD();
    const bool is_pinned = machine::here != nullptr && machine::here->is_pinned();
    return static_cast<machine*>(pool_.take(!is_pinned));
  }

  // A thread for each pinned G and each P, also one that is left out but has something to watch.
  unsigned reserved() noexcept {
    unsigned count = home_.procs() + pinned_;
    for (unsigned index = home_.procs(); index < home_.processors().size(); ++index)
      count += home_.idle().has({index, idle_set::state::free}) ? 0 : 1;
    return count;
  }
  unsigned most_calls() noexcept {
    return home_.settings().max_threads - std::min(reserved(), home_.settings().max_threads);
  }

  // Tries again what failed for want of a thread. True if some of it is left.
  bool retry() noexcept {
    while (processor* const wanted = take_unserved()) {
      machine* const spare = take_thread();
      if (spare != nullptr) spare->give({wanted});
      if (spare == nullptr) unserved_.add(wanted->index);
      home_.second_look();
      if (spare == nullptr) return true;
    }
    while (!calls_.empty() && calls_.has_next(most_calls())) {
      machine* const spare = take_thread();
      if (spare == nullptr) return true;
      spare->give({.call = static_cast<blocking_call*>(calls_.next(0, most_calls()))});
    }
    return false;
  }

  scheduler& home_;
  thread_pool pool_;
  call_queue calls_;
  processor_mask unserved_;
  std::atomic<unsigned> pinned_{0};
  std::mutex joiner_;
  monitor monitor_;
};

}  // namespace

std::unique_ptr<driver> make_threaded_driver(scheduler& home) {
  return std::make_unique<threaded_driver>(home);
}

}  // namespace weft::detail
