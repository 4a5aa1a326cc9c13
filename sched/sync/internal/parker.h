// Lets one thread sleep until another wakes it. A wake that comes first is kept for the next sleep.
#pragma once

#include <semaphore.h>

#include <atomic>
#include <chrono>
#include <ctime>

#include <weft/sched/time/clock.h>

namespace weft::detail {

inline timespec to_timespec(std::chrono::nanoseconds length) noexcept {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(length);
  return {seconds.count(), (length - seconds).count()};
}

class parker {
 public:
  parker() noexcept { sem_init(&posts_, 0, 0); }
  parker(const parker&) = delete;
  parker& operator=(const parker&) = delete;
  ~parker() { sem_destroy(&posts_); }

  // The parker may be destroyed as soon as park() has returned.
  void unpark() noexcept {
    if (!notified_.exchange(true, std::memory_order_acq_rel)) sem_post(&posts_);
  }

  // Whether park() would return at once, or is about to.
  [[nodiscard]] bool is_notified() const noexcept {
    return notified_.load(std::memory_order_relaxed);
  }

  // False if the time came first.
  bool park(time_point until = time_point::max()) noexcept {
    const timespec due = to_timespec(until.time_since_epoch());
    while ((until == time_point::max() ? sem_wait(&posts_)
                                       : sem_clockwait(&posts_, CLOCK_MONOTONIC, &due)) != 0)
      if (std::chrono::steady_clock::now() >= until) return false;
    return notified_.exchange(false, std::memory_order_acq_rel);
  }

 private:
  sem_t posts_{};
  std::atomic<bool> notified_{false};
};

}  // namespace weft::detail
