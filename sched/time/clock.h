// Time as the runtime sees it.
#pragma once

#include <chrono>
#include <concepts>
#include <cstdint>

#include <weft/core/internal/misuse.h>
#include <weft/core/internal/platform.h>
#include <weft/core/task/errors.h>

namespace weft {

using time_point = std::chrono::steady_clock::time_point;

// The steady clock; virtual in the simulator. From any thread.
WEFT_PER_THREAD time_point now() noexcept;

// Any std::chrono::duration, rounded up to nanoseconds. One that is negative has no length, and
// one too long to represent lasts forever. NaN throws std::logic_error.
class duration {
 public:
  template <class Rep, class Period>
    requires std::is_arithmetic_v<Rep>
  constexpr duration(std::chrono::duration<Rep, Period> length) {  // NOLINT(*-explicit-*)
    using nanoseconds = std::chrono::nanoseconds;
    using wide = std::chrono::duration<long double, std::nano>;
    using ratio = std::ratio_divide<Period, std::nano>;
    if (length.count() < 0) length_ = nanoseconds(-1);
    if (length.count() <= 0) return;
    if constexpr (std::integral<Rep> && ratio::den == 1) {
      const bool fits = static_cast<std::uintmax_t>(length.count()) <= INT64_MAX / ratio::num;
      length_ = fits ? nanoseconds(length) : nanoseconds::max();
    } else {
      if (!(length.count() > 0)) detail::throw_misuse("weft: a duration is NaN");
      const wide exact = length;
      length_ =
          exact < nanoseconds::max() ? std::chrono::ceil<nanoseconds>(exact) : nanoseconds::max();
    }
  }
  template <class Number>
    requires std::is_arithmetic_v<Number>
  duration(Number) WEFT_MISUSE("a time needs a unit: write 5s, or std::chrono::seconds(5)");

  [[nodiscard]] constexpr std::chrono::nanoseconds length() const noexcept {
    return is_negative() ? std::chrono::nanoseconds(0) : length_;
  }
  [[nodiscard]] constexpr bool is_negative() const noexcept { return length_.count() < 0; }

  // `start` plus this, or time_point::max(), which never comes.
  [[nodiscard]] constexpr time_point after(time_point start) const noexcept {
    return start > time_point::max() - length() ? time_point::max() : start + length();
  }

 private:
  std::chrono::nanoseconds length_{0};  // -1 for any that is negative
};

// A time_point, or a duration that counts from when the wait begins.
class deadline {
 public:
  // NOLINTBEGIN(*-explicit-*)
  template <std::convertible_to<duration> Length>
  constexpr deadline(Length length) : deadline(from_now(length)) {}
  constexpr deadline(time_point at) noexcept : value_(at.time_since_epoch()), relative_(false) {}
  template <class Number>
    requires std::is_arithmetic_v<Number>
  deadline(Number) WEFT_MISUSE("a time needs a unit: write 5s, or std::chrono::seconds(5)");
  template <class Length>
  deadline(std::chrono::time_point<std::chrono::system_clock, Length>)
      WEFT_MISUSE("the system clock can jump: pass a duration, or a time from weft::now()");
  // NOLINTEND(*-explicit-*)

  [[nodiscard]] time_point resolve() const noexcept {
    return relative_ ? duration(value_).after(now()) : time_point(value_);
  }

  // Whether a wait that began now would already be over.
  [[nodiscard]] bool has_passed() const noexcept {
    return relative_ ? value_.count() == 0 : is_behind();
  }

  // The same, but for a duration of zero, which leaves time for what needs no wait.
  [[nodiscard]] bool is_behind() const noexcept {
    return !relative_ && time_point(value_) != time_point::max() && time_point(value_) <= now();
  }

 private:
  static constexpr deadline from_now(duration length) noexcept {
    if (length.is_negative()) return time_point::min();
    deadline made{time_point(length.length())};
    made.relative_ = true;
    return made;
  }

  std::chrono::nanoseconds value_;
  bool relative_;
};

}  // namespace weft
