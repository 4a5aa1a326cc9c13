// A select without its arms' types. <weft/sched/select_arm.h> lists the calls that it makes.
//
// It holds one source's lock at a time, so any mix of sources will do. The arms share `chosen_`,
// and the first to claim it wins; a cancellation claims it for the selection itself.
//
// A send and a receive that meet must both be claimed. The one that is enlisting claims itself
// first. If it then finds its partner taken, its other arms may already have been passed over, so
// it cannot just let go: it retracts, and the selection withdraws every arm and starts again.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include <weft/sched/select_arm.h>

namespace weft::detail {

enum class arm_order : std::uint8_t { random, as_written };

class selection final : waiter {
 public:
  explicit selection(arm_order order) noexcept : order_(order) {}
  selection(selection&& other) noexcept : order_(other.order_) {}

  // Both reorder `arms`, which must last until conclude(), and ignore those that are null. If they
  // throw, nothing has had an effect.
  bool start(strand& self, std::span<select_arm*> arms);
  void poll(std::span<select_arm*> arms);

  // The winner, which is still to be finished. Null if there is none.
  const waiter* conclude() noexcept;

 private:
  enum class round : std::uint8_t { won, waiting, retracted };

  bool enlist() override;
  bool withdraw() noexcept override;
  [[nodiscard]] const char* waits_for() const noexcept override { return "a select"; }
  [[nodiscard]] std::string subject() const override;

  void adopt(std::span<select_arm*> arms) noexcept;
  bool choose(bool may_wait);
  bool poll_arms();
  round enlist_arms();
  void withdraw_arms(const waiter* winner) noexcept;

  arm_order order_;
  std::span<select_arm*> arms_;
  std::size_t reserved_ = 0;  // the first so many of arms_
  std::size_t enlisted_ = 0;  // likewise
  std::atomic<waiter*> chosen_{nullptr};
};

}  // namespace weft::detail
