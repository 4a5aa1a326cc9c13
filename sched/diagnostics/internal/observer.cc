#include <weft/sched/diagnostics/internal/observer.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include <weft/sched/diagnostics/internal/dump_signals.h>
#include <weft/sched/executor/internal/scheduler.h>

namespace weft::detail {

using namespace std::chrono_literals;

observer::observer(scheduler& home) noexcept : trace(home), home_(home) {}

observer::~observer() = default;

void observer::tell_machines(int change) noexcept {
  const scheduler::lock held(home_.mutex_);
  reasons_ += change;
  for (machine& each : home_.machines_)
    each.observed.store(reasons_ != 0, std::memory_order_release);
}

void observer::direct(director& chosen) noexcept {
  directed_by = &chosen;
  tell_machines(1);
}

routine& observer::admit(machine& runner, routine& offered) noexcept {
  // Pairs with the release in standstill::end().
  if (directed_by == nullptr && !halted_.load(std::memory_order_acquire)) return offered;
  std::unique_lock held(gate_);
  if (halted_.load(std::memory_order_relaxed)) {
    stopped_.push_back(&runner);
    gate_changed_.notify_all();
    // It goes on even if another standstill has begun, so that dumps in a loop starve no G.
    gate_changed_.wait(held, [&] { return std::ranges::count(stopped_, &runner) == 0; });
  }
  if (directed_by == nullptr) return offered;
  routine& chosen = directed_by->choose(runner, offered);
  runner.running_.store(&chosen, std::memory_order_relaxed);
  return chosen;
}

observer::standstill::standstill(observer& of) : of_(of), only_one_(of.standstill_mutex_) {
  {
    const std::lock_guard gate(of_.gate_);
    of_.halted_.store(true, std::memory_order_relaxed);
  }
  of_.tell_machines(1);
  const bool alone = of_.home_.settings().single_thread && scheduler::find_current() == &of_.home_;
  // Without membarrier, time must do: no store stays in a buffer for that long.
  if (!alone && !(can_fence_all_threads() && fence_all_threads())) std::this_thread::sleep_for(5ms);

  try {
    const auto give_up = std::chrono::steady_clock::now() + 10ms;
    std::unique_lock gate(of_.gate_);
    // An M that finds no more work does not come by the gate, so nothing tells of it.
    while (!look() && std::chrono::steady_clock::now() < give_up)
      of_.gate_changed_.wait_for(gate, 200us);
  } catch (...) {
    end();
    throw;
  }
}

// Under the gate. False if it may pay to wait for an M.
bool observer::standstill::look() {
  running.clear();
  held.clear();
  bool settled = true;
  const scheduler::lock locked(of_.home_.mutex_);
  for (const machine& each : of_.home_.machines_) {
    routine* const current = each.running();
    if (current == nullptr) continue;
    if (std::ranges::count(of_.stopped_, &each) != 0) {
      held.push_back(current);
    } else {
      running.push_back({current, each.running_origin()});
      settled = settled && (each.computing || &each == machine::here);
    }
  }
  return settled;
}

void observer::standstill::end() noexcept {
  of_.tell_machines(-1);
  const std::lock_guard gate(of_.gate_);
  of_.halted_.store(false, std::memory_order_release);
  of_.stopped_.clear();
  of_.gate_changed_.notify_all();
}

void observer::dump_on_signal(int signal) {
  dump_signals::check(signal);
  if (directed_by != nullptr) {
    directed_by->dump_on_signal(signal);
    return;
  }
  std::call_once(signals_made_, [&] { signals_ = std::make_unique<dump_signals>(home_); });
  signals_->bind(signal);
}

}  // namespace weft::detail
