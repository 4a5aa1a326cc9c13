// Which Ps are idle, how many Ms search for work, and the protocol by which they are woken.
//
// Waking a thread for each new G would cost more than most Gs do, and waking none would leave work
// beside an idle P. So a thread is woken only if a P is idle and no M is searching, and each side
// looks at the other after a fence:
//
//   whoever queues a G                an M that stops searching, or finds nothing
//     publish the G                     add its P, --searching
//     fence                             fence
//     if (idle && !searching) wake      if (idle && !searching && any queue holds a G) wake
//
// At least one of them sees the other's write, and no periodic wake-up covers for this. Whoever
// clears a P's bit owns that P's wake-up, so there is no lock. The M that is woken counts as
// searching from then on; it may be the very one that was about to sleep.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <concepts>
#include <cstdint>
#include <optional>

#include <weft/sched/sync/internal/fence.h>

namespace weft::detail {

inline constexpr unsigned most_procs = 1024;

// A set of Ps, by their indices. A `limit` leaves out those from that index on.
class processor_mask {
 public:
  void add(unsigned index) noexcept { words_[index / 64].fetch_or(bit(index)); }
  [[nodiscard]] bool has(unsigned index) const noexcept {
    return (words_[index / 64].load() & bit(index)) != 0;
  }
  // False if it was not there, or another thread was quicker.
  bool take(unsigned index) noexcept {
    return has(index) && (words_[index / 64].fetch_and(~bit(index)) & bit(index)) != 0;
  }
  std::optional<unsigned> take_first(unsigned limit) noexcept {
    for (unsigned base = 0; base < limit; base += 64)
      for (std::uint64_t left = 0; (left = word(base, limit)) != 0;)
        if (const unsigned index = base + std::countr_zero(left); take(index)) return index;
    return std::nullopt;
  }

  // The members among the 64 from `base`, which is a multiple of that and below `limit`.
  [[nodiscard]] std::uint64_t word(unsigned base, unsigned limit) const noexcept {
    return words_[base / 64].load() & all(base, limit);
  }
  static std::uint64_t all(unsigned base, unsigned limit) noexcept {
    return limit - base >= 64 ? ~std::uint64_t{0} : bit(limit) - 1;
  }

 private:
  static std::uint64_t bit(unsigned index) noexcept { return std::uint64_t{1} << (index % 64); }
  std::array<std::atomic<std::uint64_t>, most_procs / 64> words_{};
};

class alignas(64) idle_set {
 public:
  // A P that is polling has an M, which sleeps in its poller. A free one has none.
  enum class state : std::uint8_t { polling, free };
  struct member {
    unsigned index;
    state was;
  };

  void add(member idle) noexcept {
    count_.fetch_add(1);
    mask(idle.was).add(idle.index);
  }
  [[nodiscard]] bool has(member idle) noexcept { return mask(idle.was).has(idle.index); }
  [[nodiscard]] bool has(unsigned index) noexcept {
    return polling_.has(index) || free_.has(index);
  }
  [[nodiscard]] bool has_polling_below(unsigned limit) const noexcept {
    for (unsigned base = 0; base < limit; base += 64)
      if (polling_.word(base, limit) != 0) return true;
    return false;
  }
  bool take(member idle) noexcept {
    const bool taken = mask(idle.was).take(idle.index);
    if (taken) count_.fetch_sub(1);
    return taken;
  }
  std::optional<member> take_first(state wanted, unsigned limit) noexcept {
    const std::optional<unsigned> index = mask(wanted).take_first(limit);
    if (!index) return std::nullopt;
    count_.fetch_sub(1);
    return member{*index, wanted};
  }
  [[nodiscard]] unsigned count(unsigned limit) const noexcept {
    unsigned sum = 0;
    for (unsigned base = 0; base < limit; base += 64) sum += std::popcount(word(base, limit));
    return sum;
  }

  // Shows `found` the Ps that are not idle, from one that `random` picks, until it gives true.
  bool find_busy(unsigned limit, unsigned random, std::predicate<unsigned> auto found) const {
    const unsigned words = (limit + 63) / 64;
    const unsigned first = random % limit;
    for (unsigned i = 0; i < words; ++i) {
      const unsigned base = (first / 64 + i) % words * 64;
      const std::uint64_t busy = processor_mask::all(base, limit) & ~word(base, limit);
      for (auto left = std::rotr(busy, static_cast<int>(first)); left != 0; left &= left - 1)
        if (found(base + (std::countr_zero(left) + first) % 64)) return true;
    }
    return false;
  }

  [[nodiscard]] bool has_searcher() const noexcept { return searching_.load() != 0; }
  // False if enough Ms are searching already.
  bool start_searching(unsigned procs) noexcept {
    if (2 * searching_.load() + count(procs) >= procs) return false;
    searching_.fetch_add(1);
    return true;
  }
  // The second look must follow.
  void stop_searching() noexcept { searching_.fetch_sub(1); }

  // The left side of the protocol, after the fence: whether to call claim().
  [[nodiscard]] bool may_need_searcher() const noexcept {
    return count_.load() != 0 && !has_searcher();
  }
  // The right side, from the fence on: the same.
  bool second_look(std::predicate auto has_work) const {
    full_fence();
    return may_need_searcher() && has_work();
  }
  // Gives a P that the caller must wake, and counts its M as searching.
  std::optional<member> claim(unsigned procs, std::predicate auto has_work) {
    for (unsigned none = 0; count(procs) != 0 && searching_.compare_exchange_strong(none, 1);) {
      for (const state each : {state::polling, state::free})
        if (const std::optional<member> taken = take_first(each, procs)) return taken;
      // Others may have left their work to this search, which will not happen.
      stop_searching();
      if (!second_look(has_work)) break;
    }
    return std::nullopt;
  }

 private:
  processor_mask& mask(state of) noexcept { return of == state::polling ? polling_ : free_; }
  [[nodiscard]] std::uint64_t word(unsigned base, unsigned limit) const noexcept {
    return polling_.word(base, limit) | free_.word(base, limit);
  }

  std::atomic<unsigned> count_{0};  // never fewer than the masks hold
  std::atomic<unsigned> searching_{0};
  processor_mask polling_;
  processor_mask free_;
};

}  // namespace weft::detail
