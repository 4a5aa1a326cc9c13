// Something that happens at a time. It is kept by the P of the G that set it.
#pragma once

#include <cstddef>

#include <weft/sched/time/clock.h>

namespace weft::detail {

class processor;

class timer {
 public:
  // In a G. May throw std::bad_alloc.
  WEFT_PER_THREAD void set(time_point due);

  // After set(), from any thread. True if it had not fired. Either way, fire() is not running on
  // return.
  bool clear() noexcept;

  // After set(), from any thread, while its G cannot end. Moves a timer that has not fired; false
  // if it has.
  bool move_to(time_point due) noexcept;

 protected:
  timer() = default;
  timer(timer&&) noexcept = default;
  ~timer() = default;

  // Only for fire(), which may not call set().
  WEFT_PER_THREAD void fire_again(time_point due) noexcept;

 private:
  friend class timer_heap;
  static constexpr std::size_t nowhere = ~std::size_t{0};

  // Called with the heap locked, so it must not set or clear a timer.
  virtual void fire() noexcept = 0;

  processor* keeper_ = nullptr;
  std::size_t index_ = nowhere;  // guarded by the heap's lock
};

}  // namespace weft::detail
