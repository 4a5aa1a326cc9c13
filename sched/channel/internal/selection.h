// A select without its arms' types. <weft/sched/select_arm.h> lists the calls that it makes.
//
// A select that picks at random may take any arm that is ready, so it polls one at a time. The
// other forms rely on arms *not* being ready, so they hold the sources' locks together: see
// take_first().
//
// To wait, it enlists the arms in order, under one lock at a time. They share `chosen_`, and the
// first to claim it wins; a cancellation claims it for the selection itself. That keeps the order
// too: had an earlier arm become ready, its source would have claimed it.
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
  // throw, nothing has had an effect. `locks` is scratch space for the call, with one for each arm.
  bool start(strand& self, std::span<select_arm*> arms, std::span<source_lock> locks);
  void poll(std::span<select_arm*> arms, std::span<source_lock> locks);

  // As a try_select() of one arm. One with no lock, such as a sleep, is not tried.
  static bool poll_alone(select_arm& arm);

  // The winner, which is still to be finished. Null if there is none.
  const waiter* conclude(std::span<source_lock> locks) noexcept;

 private:
  enum class round : std::uint8_t { won, waiting, retracted };

  bool enlist() override;
  bool withdraw() noexcept override;
  [[nodiscard]] const char* waits_for() const noexcept override { return "a select"; }
  [[nodiscard]] std::string subject() const override;

  void adopt(std::span<select_arm*> arms) noexcept;
  bool choose(bool may_wait);
  static bool poll_afresh(select_arm& arm);
  select_arm* take_any();
  static select_arm* take_first(std::span<select_arm*> arms, std::span<source_lock> locks);
  waiter* reconsider(waiter* winner, std::span<source_lock> locks) noexcept;
  round enlist_arms();
  void withdraw_arms(const waiter* winner) noexcept;

  arm_order order_;
  bool has_enlisted_ = false;
  std::span<select_arm*> arms_;
  source_lock* locks_ = nullptr;  // during start() and poll()
  std::size_t reserved_ = 0;      // the first so many of arms_
  std::size_t enlisted_ = 0;      // likewise
  std::atomic<waiter*> chosen_{nullptr};
};

}  // namespace weft::detail
