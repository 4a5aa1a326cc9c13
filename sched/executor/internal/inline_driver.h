// Runs a single_thread runtime's one M on the thread that waits for it.
#pragma once

#include <atomic>

#include <weft/sched/executor/internal/driver.h>
#include <weft/sched/executor/internal/poller.h>

namespace weft::detail {

class inline_driver final : public driver {
 public:
  explicit inline_driver(scheduler& home);
  static inline_driver& of(scheduler& single_threaded) noexcept;

  [[nodiscard]] poller& io() const noexcept;
  [[nodiscard]] time_point next_timer() const noexcept;

  // Runs Gs, as machine::run() says.
  void drive(bool may_sleep) noexcept;
  // From inside drive(): makes it return.
  void end_drive() noexcept;

  void take_turn() override;
  void end_turn() noexcept override { turn_taken_.store(false, std::memory_order_release); }
  void wait(parker& /*done*/) noexcept override { drive(true); }
  void release(parker& /*done*/) noexcept override { end_drive(); }
  void join() noexcept override;
  void begin_call(machine& self, blocking_call& call) noexcept override;
  void add_counts_to(statistics& sum) noexcept override { sum.threads = 1; }

  // Whether a drive() that leaves work behind interrupts the poller, for an event loop to see.
  bool is_hosted = false;

 private:
  scheduler& home_;
  machine& only_;
  std::atomic<bool> turn_taken_{false};
};

}  // namespace weft::detail
