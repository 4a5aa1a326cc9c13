// Tells a peer that takes bytes slowly from one that takes none.
//
// No event says that a peer has acknowledged something, and Linux wakes a writer only once a third
// of its buffer is free, which can take a steady reader minutes. So whoever waits for a peer looks
// at the socket's queue at growing intervals, and takes any change in it for progress.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>

#include <weft/sched/time/clock.h>

namespace weft::detail {

class stall_watch {
 public:
  // `pause` comes before the first look. No pause is longer than an eighth of the limit.
  stall_watch(duration limit, std::chrono::nanoseconds pause) noexcept
      : limit_(limit), pause_(pause), progress_at_(now()), looked_at_(progress_at_) {}

  static constexpr std::chrono::nanoseconds longest_pause = std::chrono::milliseconds(500);

  // From the last look to the next.
  [[nodiscard]] std::chrono::nanoseconds pause() const noexcept {
    const std::chrono::nanoseconds left = limit_.after(progress_at_) - looked_at_;
    return std::min({pause_, limit_.length() / 8 + std::chrono::nanoseconds(1), left});
  }
  [[nodiscard]] time_point next_look() const noexcept { return looked_at_ + pause(); }

  // Takes the result of a look. True if the queue has not changed for the length of the limit.
  [[nodiscard]] bool is_stalled(std::size_t unacknowledged) noexcept {
    looked_at_ = now();
    if (unacknowledged != unacknowledged_) progress_at_ = looked_at_;
    unacknowledged_ = unacknowledged;
    pause_ = std::min(2 * pause_, longest_pause);
    return looked_at_ >= limit_.after(progress_at_);
  }

  void set_pause(std::chrono::nanoseconds pause) noexcept { pause_ = pause; }

 private:
  duration limit_;
  std::chrono::nanoseconds pause_;
  time_point progress_at_;
  time_point looked_at_;
  std::size_t unacknowledged_ = 0;
};

}  // namespace weft::detail
