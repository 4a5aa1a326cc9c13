// Counts the items between one producer and one consumer, and parks whichever has to wait.
//
// Each side has a word with its count, which it raises with one locked instruction for each item,
// and which the other reads only when it has used up what it saw there last. So when they run on
// two threads, cache lines cross once for many items. To park, a side sets a bit in the other's
// word, provided that the count is as it saw it. Whoever clears that bit ends the wait: the other
// side, as it next counts an item, or a cancellation.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include <weft/sched/waiter.h>

namespace weft::detail {

class flow_control {
  static constexpr std::uint64_t other_waits = 1, closed = 2, one_item = 4;

  struct alignas(64) side {
    std::atomic<std::uint64_t> word{0};
    waiter* other = nullptr;
  };

 public:
  // Ends when the other side's count has changed. That may not be enough to go on.
  class [[nodiscard("it must be awaited")]] change final : public waiter {
   public:
    result<> finish() noexcept { return outcome(); }

   private:
    friend flow_control;
    change(side& watched, std::uint64_t seen, const char* what) noexcept
        : watched_(&watched), seen_(seen), what_(what) {}
    bool enlist() override;
    bool withdraw() noexcept override;
    [[nodiscard]] const char* waits_for() const noexcept override { return what_; }

    side* watched_;
    std::uint64_t seen_;
    const char* what_;
  };

  explicit flow_control(std::size_t capacity) noexcept;

  // For the producer, which may make another item while no more than `capacity` are queued.
  void count_push() noexcept {
    ++pushes_;
    // Pairs with the acquire in look_for_items().
    if ((pushed_.word.fetch_add(one_item, std::memory_order_release) & other_waits) != 0)
        [[unlikely]]
      wake_consumer();
  }
  bool has_room() noexcept { return pushes_ <= most_pushes_ || look_for_room(); }
  change wait_for_room() noexcept { return {taken_, takes_seen_, "room in a pipeline's queue"}; }
  void close() noexcept;

  // For the consumer. look_for_items() adds those that have come since it last looked.
  [[nodiscard]] std::uint64_t available() const noexcept { return pushes_seen_ - takes_; }
  std::uint64_t look_for_items() noexcept;
  void count_takes(std::uint64_t count) noexcept {
    takes_ += count;
    if ((taken_.word.fetch_add(count * one_item, std::memory_order_relaxed) & other_waits) != 0)
        [[unlikely]]
      wake_other(taken_);
  }
  [[nodiscard]] bool is_drained() const noexcept { return saw_close_ && available() == 0; }
  change wait_for_items() noexcept;

 private:
  static bool wake_other(side& mine) noexcept;
  void wake_consumer() noexcept;
  bool look_for_room() noexcept;

  side pushed_;
  side taken_;

  // The producer's.
  alignas(64) const std::uint64_t capacity_;
  std::uint64_t pushes_ = 0;
  std::uint64_t most_pushes_;
  std::uint64_t takes_seen_ = 0;

  // The consumer's.
  alignas(64) std::uint64_t takes_ = 0;
  std::uint64_t pushes_seen_ = 0;
  const std::uint64_t few_;  // so many are no batch
  bool saw_close_ = false;
  bool has_waited_ = true;  // since it last looked
  bool is_close_behind_ = false;
};

}  // namespace weft::detail
