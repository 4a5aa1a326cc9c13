// The descriptors that the runtime keeps for itself.
#pragma once

#include <ctime>

#include <weft/sched/time/clock.h>

namespace weft::detail {

class owned_descriptor {
 public:
  // Takes what a system call returned. If that failed, throws errno as a std::system_error.
  owned_descriptor(int returned, const char* call);
  owned_descriptor(const owned_descriptor&) = delete;
  owned_descriptor& operator=(const owned_descriptor&) = delete;
  ~owned_descriptor();

  [[nodiscard]] int get() const noexcept { return number_; }

 private:
  int number_;
};

// Wakes the M that sleeps on a P. It is an eventfd that the M polls beside the P's poller, and not
// a request on the ring, which would tie the M to the ring for as long as nobody rang.
class bell {
 public:
  bell();
  void ring() noexcept;
  void silence() noexcept;
  [[nodiscard]] int descriptor() const noexcept { return event_.get(); }

 private:
  owned_descriptor event_;
};

// A descriptor that becomes readable at a time on the steady clock.
class alarm_clock {
 public:
  alarm_clock();
  // It is unreadable until `due`. time_point::max() never comes.
  void set(time_point due) noexcept;
  [[nodiscard]] time_point due() const noexcept { return due_; }
  [[nodiscard]] int descriptor() const noexcept { return timer_.get(); }

 private:
  owned_descriptor timer_;
  time_point due_ = time_point::max();
};

timespec to_timespec(std::chrono::nanoseconds length) noexcept;

}  // namespace weft::detail
