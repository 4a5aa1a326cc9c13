// The protocol by which a G parks.
//
// 1. The G enlists with a source (a channel, a timer, a poller) and leaves its frame or stack. The
//    source may call wake() from then on, but that only sets `woken`.
// 2. Its M calls settle(), which sets `parked` unless `woken` or `interrupted` came first. Only now
//    can another thread run the G.
// 3. Whoever clears `parked` queues the G. If that is interrupt(), the G is `recalled`: it is not
//    resumed, but settled again, which asks its waiter to withdraw. A waiter that cannot (the
//    kernel has its buffer, or a value is on its way) is woken by its source as usual.
//
// So each park ends by exactly one wake or one withdrawal, and a cancel never touches a waiter.
// Each change is acq_rel: what one party did before its change is seen by the next.
#pragma once

#include <atomic>
#include <concepts>
#include <cstdint>

namespace weft::detail {

class park_state {
 public:
  // These two give true if the caller is to queue the G.
  bool wake() noexcept {
    std::uint8_t seen = parked;
    if (replace(seen, 0)) [[likely]]
      return true;
    while (!replace(seen, seen == parked ? 0 : seen | woken)) {
    }
    return seen == parked;
  }
  bool interrupt() noexcept {
    std::uint8_t seen = parked;
    while (!replace(seen, (seen == parked ? recalled : seen) | interrupted)) {
    }
    return seen == parked;
  }

  // The usual case of settle(). After true the M must not touch the G again.
  bool try_park() noexcept {
    std::uint8_t quiet = 0;
    return replace(quiet, parked);
  }
  // True if the G is to go on. `withdraws` ends its wait, if it is cancelled and that can be done.
  bool settle(std::predicate auto withdraws) {
    do {
      // A dropped interrupt is not lost: the next wait looks at the G's node itself.
      if ((bits_.exchange(0, std::memory_order_acq_rel) & woken) != 0 || withdraws()) return true;
    } while (!try_park());
    return false;
  }

  // Whether nothing has woken it since it settled.
  [[nodiscard]] bool is_parked() const noexcept { return has(parked); }
  // Whether its last pause is still to be dealt with.
  [[nodiscard]] bool is_recalled() const noexcept { return has(recalled); }
  void recall() noexcept { bits_.fetch_or(recalled, std::memory_order_relaxed); }
  void end_recall() noexcept {
    bits_.fetch_and(static_cast<std::uint8_t>(~recalled), std::memory_order_relaxed);
  }

 private:
  static constexpr std::uint8_t parked = 1, woken = 2, interrupted = 4, recalled = 8;

  bool replace(std::uint8_t& seen, std::uint8_t next) noexcept {
    return bits_.compare_exchange_strong(seen, next, std::memory_order_acq_rel);
  }
  [[nodiscard]] bool has(std::uint8_t bit) const noexcept {
    return (bits_.load(std::memory_order_relaxed) & bit) != 0;
  }

  std::atomic<std::uint8_t> bits_{0};
};

}  // namespace weft::detail
