#include <weft/io/sim/internal/simulation.h>

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <stdexcept>

#include <weft/sched/internal/signals.h>

namespace weft::detail::simulated {

using namespace std::chrono_literals;

simulation::simulation(const sim::options& settings)
    : settings_(settings),
      system_(sim_system::make(settings.seed, settings.short_reads)),
      state(system_->state),
      inertia_(std::array{0.0, 0.0, 0.5, 0.9}[state.chance.below(4)]),
      limit_(state.time.after(settings.time_limit)) {}

simulation* simulation::find() noexcept {
  return dynamic_cast<simulation*>(backend::find_current());
}

world& world::current(const char* caller) {
  if (simulation* const found = simulation::find()) return found->state;
  throw std::logic_error(
      fmt::format("weft::sim::{}: no simulation here; call it inside sim::run", caller));
}

std::unique_ptr<poller> simulation::make_poller() {
  auto made = std::make_unique<sim_poller>(*this, *system_);
  poller_ = made.get();
  return made;
}

void simulation::direct(observer& executor) noexcept {
  executor_ = &executor;
  executor.direct(*this);
}

void simulation::stop(halt why) noexcept {
  halted_ = why;
  executor_->end_drive();
}

simulation::halt simulation::take_halt() noexcept {
  limit_ = state.time.after(settings_.time_limit);
  return std::exchange(halted_, halt::none);
}

void simulation::sleep(time_point until) noexcept {
  const time_point next = std::min(until, state.time.next());
  if (poller_->has_work() || next <= now()) return;
  resumes_in_a_row_ = 0;
  const time_point reach = std::min(next, limit_);
  // The clock must not run ahead of something that takes real time.
  if (poller_->waits_for_kernel() && poller_->wait_for_kernel(reach - now())) return;
  if (next == time_point::max() && !poller_->waits_for_kernel()) return stop(halt::deadlock);
  state.time.move_to(std::max(reach, now()));
  if (next > limit_) stop(halt::overdue);
}

routine& simulation::choose(hooks& executor, routine& offered) noexcept {
  const std::size_t offered_at = pool_.size();
  pool_.push_back(&offered);
  executor.take_queued(pool_);

  dice& chance = state.chance;
  const std::size_t drawn = chance.chance(inertia_) ? offered_at : chance.below(pool_.size());
  routine& chosen = *std::exchange(pool_[drawn], pool_.back());
  pool_.pop_back();
  if (!pool_.empty()) {
    executor.put_back(*pool_.back());
    pool_.pop_back();
  }

  if (!chosen.has_run())
    if (residence* const home = residence::of(chosen)) home->settle(chosen);
  // On several Ps others get in between two operations that did not wait, and I/O ends at any time.
  if (chance.one_in(4)) chosen.set_budget(static_cast<std::uint8_t>(1 + chance.below(4)));
  executor.seed_select(chance.next());
  if (chance.one_in(4)) executor.request_poll();

  if (++resumes_in_a_row_ > 10'000 + 100 * state.most_gs) {
    state.time.move_to(state.time.after(1us));
    if (now() > limit_) stop(halt::overdue);
  }
  return chosen;
}

void simulation::lengthen_call(duration length) noexcept {
  call_ends_ = length.after(call_ends_.value_or(now()));
}

void simulation::end_call(blocking_call& call) noexcept {
  if (!call_ends_)
    lengthen_call(settings_.shortest_call +
                  state.chance.up_to(settings_.longest_call - settings_.shortest_call));
  state.time.at(*std::exchange(call_ends_, std::nullopt), [&call] { call.wake(); });
}

void simulation::dump_on_signal(int signal) {
  const residence* const caller = state.caller();
  if (caller == nullptr || !caller->is_current()) return;
  if ((caller->host.dump_signals & signal_bit(signal)) != 0)
    throw std::logic_error(fmt::format("weft::dump_on_signal: signal {} is bound already", signal));
  caller->host.dump_signals |= signal_bit(signal);
}

std::string simulation::whereabouts(const routine& member) const {
  const residence* const home = residence::of(member);
  if (home == nullptr || home->host.index == 0) return {};
  return fmt::format("on {}{}", home->host.name, home->is_current() ? "" : " before it went down");
}

}  // namespace weft::detail::simulated
