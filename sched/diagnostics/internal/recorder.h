// Records a trace. Each P has a ring of the newest events, with a lock of its own that only an M
// which has lost that P, or the end of the recording, contends for.
#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <source_location>
#include <string>
#include <vector>

#include <weft/sched/executor/internal/hooks.h>
#include <weft/sched/sync/spinlock.h>
#include <weft/sched/time/clock.h>

namespace weft::detail {

struct trace_event {
  enum class kind : std::uint8_t { turn, steal, handoff, blocking_call };
  // How a turn ended.
  enum class ending : std::uint8_t { yield, wait, io, join, end };

  kind what = kind::turn;
  ending ended = ending::yield;
  bool first_turn = false;
  unsigned processor = 0;
  unsigned victim = 0;  // of a steal
  std::size_t taken = 0;
  pid_t thread = 0;
  time_point from, to;
  const routine* g = nullptr;  // a later G may have the same address
  std::source_location origin;
  std::shared_ptr<const std::string> name;
  std::string waits_for;
};

class recorder {
 public:
  explicit recorder(hooks& executor) noexcept : executor_(executor) {}

  void start(std::size_t max_events);
  std::string stop();

  [[nodiscard]] bool is_on() const noexcept {
    // Pairs with the release in start().
    return on_.load(std::memory_order_acquire);
  }

  // These record, if a trace is on.
  void note(trace_event&& event, hooks::place where) noexcept;
  strand::pause run_turn(hooks::place where, routine& resumed) noexcept;
  void run_call(hooks::place where, blocking_call& call) noexcept;

 private:
  struct alignas(64) ring {
    spinlock lock;
    std::size_t capacity = 0;
    std::size_t added = 0;
    std::vector<trace_event> events;
  };
  // Ps beyond these share.
  static constexpr unsigned most_rings = 64;

  [[nodiscard]] time_point now() const noexcept { return executor_.now(); }

  hooks& executor_;
  std::mutex switch_;
  std::atomic<bool> on_{false};
  std::atomic<unsigned> ring_count_{1};
  std::unique_ptr<std::array<ring, most_rings>> rings_;  // made once
  time_point started_;
};

// The events are in the order of their beginnings.
std::string chrome_trace(const std::vector<trace_event>& events, time_point started,
                         time_point stopped, std::size_t dropped);

}  // namespace weft::detail
