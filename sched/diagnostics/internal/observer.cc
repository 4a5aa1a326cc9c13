#include <weft/sched/diagnostics/internal/observer.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include <weft/sched/sync/internal/fence.h>

namespace weft::detail {

using namespace std::chrono_literals;

observer& observer::of(scheduler& home) {
  return static_cast<observer&>(hooks::of(home, [](scheduler& of) -> std::unique_ptr<hooks> {
    return std::make_unique<observer>(of);
  }));
}

void observer::direct(director& chosen) noexcept {
  directed_by = &chosen;
  intercept(1);
}

routine& observer::choose(place where, routine& offered) noexcept {
  // Pairs with the release in standstill::end().
  if (directed_by == nullptr && !halted_.load(std::memory_order_acquire)) return offered;
  std::unique_lock held(gate_);
  if (halted_.load(std::memory_order_relaxed)) {
    stopped_.push_back(where.thread);
    gate_changed_.notify_all();
    // It goes on even if another standstill has begun, so that dumps in a loop starve no G.
    gate_changed_.wait(held, [&] { return std::ranges::count(stopped_, where.thread) == 0; });
  }
  return directed_by != nullptr ? directed_by->choose(*this, offered) : offered;
}

observer::standstill::standstill(observer& of) : of_(of), only_one_(of.standstill_mutex_) {
  {
    const std::lock_guard gate(of_.gate_);
    of_.halted_.store(true, std::memory_order_relaxed);
  }
  of_.intercept(1);
  const bool alone = of_.is_only_thread();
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
  for (const thread_view& each : of_.threads()) {
    if (std::ranges::count(of_.stopped_, each.thread) != 0) {
      for_each_in(*each.running, [&](routine& one) { held.push_back(&one); });
    } else {
      running.push_back(each);
      settled = settled && (!each.has_processor || each.running == current_strand());
    }
  }
  return settled;
}

void observer::standstill::end() noexcept {
  of_.intercept(-1);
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
  signals_.bind(signal);
}

}  // namespace weft::detail
