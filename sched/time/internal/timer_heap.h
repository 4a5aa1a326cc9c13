// A P's timers, in a 4-ary heap that holds their deadlines, so that sifting stays within it. Any
// thread may use it. Timers with one deadline fire in no particular order.
#pragma once

#include <atomic>
#include <cstddef>
#include <vector>

#include <weft/sched/sync/spinlock.h>
#include <weft/sched/time/internal/timer.h>

namespace weft::detail {

class timer_heap {
 public:
  void add(timer& added, time_point due);
  // For the timer that is firing: the lock is held, and its entry's memory is free.
  void add_again(timer& firing, time_point due) noexcept { insert(firing, due); }
  bool remove(timer& removed) noexcept;
  bool move(timer& moved, time_point due) noexcept;

  // Fires those due by `now`, in order, but no more than `most`.
  void fire_due(time_point now, std::size_t most) noexcept;

  // time_point::max() if there is none.
  [[nodiscard]] time_point earliest() const noexcept {
    return earliest_.load(std::memory_order_relaxed);
  }
  [[nodiscard]] std::size_t size() noexcept;

 private:
  struct entry {
    time_point due;
    timer* owner;
  };
  static constexpr std::size_t arity = 4;

  void insert(timer& added, time_point due);
  void erase(std::size_t index) noexcept;
  void sift(std::size_t index, entry moving) noexcept;

  spinlock lock_;
  std::atomic<time_point> earliest_{time_point::max()};
  std::vector<entry> entries_;
};

}  // namespace weft::detail
