// The thread that keeps one G from stalling the others. While any P is running it looks at each a
// few times in every options::stall_limit; while none is, it sleeps.
//
// - A P whose M has been in one G for the limit, while other work waits, goes to another M.
// - A P that was lent out by a blocking call, and has anything to do or to watch, gets an M.
// - A running P is asked to tend to its timers and I/O, however long its Gs take.
// - What failed for want of a thread is tried again.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <thread>
#include <vector>

#include <weft/sched/executor/options.h>
#include <weft/sched/time/clock.h>

namespace weft::detail {

class processor;
class scheduler;

class monitor {
 public:
  // A blocking call that ends within this gets its P back.
  static constexpr std::chrono::microseconds short_call{100};

  explicit monitor(scheduler& home);

  // Under the scheduler's lock.
  void notice_activity() noexcept {
    active_ = true;
    if (asleep_) wake();
  }
  void wake() noexcept;

  // Once the scheduler has finished.
  void join() noexcept;

 private:
  struct sighting {
    std::uint64_t resumes = 0;
    time_point since;
    bool reported = false;
  };

  void run() noexcept;
  void check_running(processor& watched, time_point now) noexcept;
  // True if the P needs another look.
  bool check_free(processor& watched, time_point now) noexcept;
  [[nodiscard]] bool too_many_computing() noexcept;
  void report(const stall& found) const noexcept;

  scheduler& home_;
  bool active_ = false;
  bool asleep_ = false;
  std::size_t recounts_ = 0;
  std::condition_variable wakeup_;
  std::vector<sighting> sightings_;  // one for each P
  std::vector<stall> unreported_;
  std::thread thread_;
};

}  // namespace weft::detail
