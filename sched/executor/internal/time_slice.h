// How an M shares its time among the Gs of its P.
//
// A G that is taken from the P's queue begins a slice. The Gs that it wakes and the children that
// it starts run in that same slice, while they are hot. The M reads no clock for each turn: it
// counts turns to a checkpoint, and sets the count so that checkpoints come microseconds apart.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <utility>

#include <weft/sched/time/clock.h>

namespace weft::detail {

class time_slice {
 public:
  static constexpr std::chrono::nanoseconds shortest = std::chrono::microseconds(100);
  static constexpr std::chrono::nanoseconds longest = std::chrono::microseconds(2500);
  static constexpr std::uint32_t usual_turns = 61;

  // True if a checkpoint is due.
  bool count_turn() noexcept { return --turns_left_ == 0; }
  // The same if none would be; otherwise it counts nothing and gives false.
  bool try_count_turn() noexcept { return turns_left_ != 1 && --turns_left_ != 0; }
  void begin() noexcept {
    is_new_ = true;
    began_early = false;
  }

  // At a checkpoint. True if the slice began since the last one, and so need not be timed yet.
  bool skip_check() noexcept {
    turns_left_ = step_;
    if (!std::exchange(is_new_, false)) return false;
    turns_left_ = step_ = usual_turns;
    began_ = time_point::max();
    return true;
  }
  // Otherwise. Setting the slice's `children` aside takes time too, so many make it longer.
  bool is_over(time_point now, std::size_t children) noexcept {
    using namespace std::chrono_literals;
    const bool quick = now - std::exchange(checked_, now) < 5us;
    turns_left_ = step_ = quick ? std::min(2 * step_, 4 * usual_turns) : std::max(step_ / 2, 1U);
    began_ = std::min(began_, now);
    if (now >= shrinks_at_) length_ = shortest;
    const std::chrono::nanoseconds used = now - began_;
    if (used < length_ + static_cast<long>(children) * 16ns) return false;
    // A long turn cannot be cut short, so for a while the others get about as much.
    if (used / 2 >= std::min(length_, longest / 2)) {
      length_ = std::clamp(used / 2, length_, longest);
      shrinks_at_ = now + 32 * length_;
    }
    began_ = now;
    return true;
  }
  // The next G follows one whose slice was over. Its turns may be long, so it is timed at once.
  void begin_timed() noexcept {
    turns_left_ = step_ = 1;
    began_early = false;
  }

  bool began_early = false;  // it runs a child that was overdue, or what came of one

 private:
  std::uint32_t turns_left_ = usual_turns;
  std::uint32_t step_ = usual_turns;
  bool is_new_ = true;
  std::chrono::nanoseconds length_ = shortest;
  time_point began_, checked_, shrinks_at_;
};

}  // namespace weft::detail
