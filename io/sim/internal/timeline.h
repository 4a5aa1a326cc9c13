// The virtual clock, and what is due to happen apart from the Gs' own timers.
#pragma once

#include <functional>
#include <map>
#include <utility>

#include <weft/sched/time/clock.h>

namespace weft::detail::simulated {

class timeline {
 public:
  // Far enough from zero that a program may look back.
  static constexpr time_point start{std::chrono::hours(24 * 365)};

  [[nodiscard]] time_point now() const noexcept { return now_; }
  [[nodiscard]] time_point after(duration length) const noexcept { return length.after(now_); }
  void move_to(time_point later) noexcept { now_ = later; }

  // Events with one time happen in the order of these calls.
  void at(time_point due, std::function<void()> event) { events_.emplace(due, std::move(event)); }

  // time_point::max() if there is none.
  [[nodiscard]] time_point next() const noexcept {
    return events_.empty() ? time_point::max() : events_.begin()->first;
  }

  void run_due() {
    while (next() <= now_) events_.extract(events_.begin()).mapped()();
  }

  void clear() noexcept { events_.clear(); }

 private:
  time_point now_ = start;
  std::multimap<time_point, std::function<void()>> events_;
};

}  // namespace weft::detail::simulated
