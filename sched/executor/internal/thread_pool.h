// Starts threads, keeps the spare ones, and retires those that are too many. Every system call is
// made outside its lock.
#pragma once

#include <pthread.h>

#include <functional>
#include <optional>

#include <weft/sched/executor/internal/shared_lock.h>
#include <weft/sched/stats.h>
#include <weft/sched/sync/internal/parker.h>
#include <weft/sched/sync/intrusive_list.h>

namespace weft::detail {

// What a thread of the pool runs. It outlives the pool's threads, and a later one may use it again.
class worker : public list_link {
 public:
  // The thread ends when this returns.
  virtual void work() noexcept = 0;
  // Whoever has taken the worker tells it what to do, and then unparks it once.
  parker signal;

 protected:
  ~worker() = default;
};

class thread_pool {
 public:
  thread_pool(unsigned most, std::chrono::nanoseconds idle_time, std::function<worker&()> make)
      : most_(most), idle_time_(idle_time), make_(std::move(make)) {}

  // The spare that fell asleep last, so that the others can retire; or else, if `may_start`, a new
  // thread. Null if there is none to be had.
  worker* take(bool may_start) noexcept;

  // By a worker that has nothing to do. Unless this gives false, it must go on to sleep(). After
  // false from either, it must return from work(). Also for a new one, in place of unparking it.
  bool add_spare(worker& self) noexcept;
  bool sleep(worker& self) noexcept;

  // How many threads never retire.
  void keep(unsigned count) noexcept;
  // Wakes the spares, and from now on has none and starts none.
  void stop() noexcept;
  // By one thread at a time. Waits for stop(), and for every thread to end.
  void join() noexcept;

  void add_counts_to(statistics& sum) noexcept;

 private:
  void end_thread(worker& self) noexcept;
  void wake_spares() noexcept;

  const unsigned most_;
  const std::chrono::nanoseconds idle_time_;
  const std::function<worker&()> make_;
  parker thread_ended_;
  std::atomic<unsigned> kept_{0};
  std::atomic<unsigned> live_{0};  // written under the lock; a thread that is retiring is not

  shared_lock lock_;
  intrusive_list<worker> spares_ WEFT_GUARDED_BY(lock_);
  intrusive_list<worker> unused_ WEFT_GUARDED_BY(lock_);
  std::uint64_t started_ WEFT_GUARDED_BY(lock_) = 0;
  std::uint64_t retired_ WEFT_GUARDED_BY(lock_) = 0;
  unsigned unfinished_ WEFT_GUARDED_BY(lock_) = 0;
  bool stopped_ WEFT_GUARDED_BY(lock_) = false;
  // Each thread that ends joins the one before, and join() the last.
  std::optional<pthread_t> last_ended_ WEFT_GUARDED_BY(lock_);
};

}  // namespace weft::detail
