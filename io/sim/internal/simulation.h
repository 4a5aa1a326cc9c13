// The backend of a simulated runtime, which also directs its one M.
//
// Before each resume it empties the P's queues into a pool of its own, draws a G from that, and
// puts another back so that the M knows of more work. When the M would sleep, it moves the clock;
// if there is nowhere to move it to, it stops the M.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <vector>

#include <weft/io/sim.h>
#include <weft/io/sim/internal/sim_poller.h>
#include <weft/io/sim/internal/sim_system.h>
#include <weft/sched/diagnostics/internal/observer.h>

namespace weft::detail::simulated {

class simulation final : public io_backend, public director {
 public:
  enum class halt : std::uint8_t { none, deadlock, overdue };

  explicit simulation(const sim::options& settings);

  // That of the calling G or blocking call, or null.
  static simulation* find() noexcept;

  [[nodiscard]] std::string_view name() const noexcept override { return "sim"; }
  [[nodiscard]] io_system& system() const noexcept override { return *system_; }
  std::unique_ptr<poller> make_poller() override;
  [[nodiscard]] time_point now() const noexcept override { return state.time.now(); }
  // In place of the M's sleep.
  void sleep(time_point until) noexcept;
  // Before any G runs.
  void direct(observer& executor) noexcept;

  routine& choose(hooks& executor, routine& offered) noexcept override;
  [[nodiscard]] const std::vector<routine*>& kept() const noexcept override { return pool_; }
  void end_call(blocking_call& call) noexcept override;
  void dump_on_signal(int signal) override;
  [[nodiscard]] std::string whereabouts(const routine& member) const override;

  // Why it stopped the M, if it did. The time limit then begins anew.
  halt take_halt() noexcept;
  // Makes the blocking call that is running longer.
  void lengthen_call(duration length) noexcept;

 private:
  const sim::options settings_;
  const sim_system::pointer system_;

 public:
  world& state;

 private:
  void stop(halt why) noexcept;

  hooks* executor_ = nullptr;
  sim_poller* poller_ = nullptr;
  std::vector<routine*> pool_;
  // The chance of going on as the scheduler would. Some faults need long runs of one G to show.
  double inertia_;
  std::int64_t resumes_in_a_row_ = 0;
  time_point limit_;
  halt halted_ = halt::none;
  std::optional<time_point> call_ends_;
};

}  // namespace weft::detail::simulated
