// The descriptors that the runtime keeps for itself.
#pragma once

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

// A descriptor that is readable from set() until clear().
class event_descriptor : public owned_descriptor {
 public:
  event_descriptor();
  void set() const noexcept;
  void clear() const noexcept;
};

// A descriptor that becomes readable at a time on the steady clock.
class timer_descriptor : public owned_descriptor {
 public:
  timer_descriptor();
  // It is unreadable until `due`. time_point::max() never comes.
  void set(time_point due) noexcept;
  [[nodiscard]] time_point due() const noexcept { return due_; }

 private:
  time_point due_ = time_point::max();
};

}  // namespace weft::detail
