#include <weft/sched/diagnostics/internal/recorder.h>

#include <algorithm>
#include <map>
#include <stdexcept>
#include <utility>

#include <weft/sched/diagnostics.h>
#include <weft/sched/diagnostics/internal/names.h>
#include <weft/sched/diagnostics/internal/observer.h>
#include <weft/sched/internal/text.h>

namespace weft::detail {

void recorder::start(std::size_t max_events) {
  constexpr std::size_t most_events = 100'000'000;
  if (max_events == 0 || max_events > most_events)
    throw std::invalid_argument("weft::start_trace: max_events must be from 1 to 100,000,000");
  const std::lock_guard held(switch_);
  if (is_on()) throw_misuse("weft::start_trace: a recording is under way");
  if (rings_ == nullptr) rings_ = std::make_unique<std::array<ring, most_rings>>();
  const std::size_t count = std::min<std::size_t>({executor_.procs(), most_rings, max_events});
  // All the memory is taken now, so that add() cannot fail.
  std::vector<std::vector<trace_event>> rooms(count);
  for (auto& room : rooms) room.reserve(max_events / count);
  for (std::size_t index = 0; index < count; ++index) {
    ring& each = (*rings_)[index];
    const spin_guard hold(each.lock);
    each.events.swap(rooms[index]);
    each.capacity = max_events / count;
  }
  ring_count_.store(static_cast<unsigned>(count), std::memory_order_relaxed);
  started_ = now();
  on_.store(true, std::memory_order_release);
  executor_.intercept(1);
}

std::string recorder::stop() {
  const std::lock_guard held(switch_);
  if (!on_.exchange(false)) throw_misuse("weft::stop_trace: no recording is under way");
  executor_.intercept(-1);
  std::array<std::vector<trace_event>, most_rings> taken;
  std::size_t dropped = 0;
  for (std::size_t index = 0; index < most_rings; ++index) {
    ring& each = (*rings_)[index];
    std::vector<trace_event>& events = taken[index];
    each.lock.lock();
    events.swap(each.events);
    each.capacity = 0;
    const std::size_t added = std::exchange(each.added, 0);
    each.lock.unlock();
    dropped += added - events.size();
    if (!events.empty())
      std::ranges::rotate(events, events.begin() + static_cast<long>(added % events.size()));
  }
  // In the simulator many have one time, and those keep their order.
  std::multimap<time_point, trace_event*> by_time;
  for (auto& events : taken) {
    for (trace_event& each : events) {
      // A turn may have begun in an earlier recording.
      each.from = std::max(each.from, started_);
      by_time.emplace_hint(by_time.end(), each.from, &each);
    }
  }
  std::vector<trace_event> all;
  all.reserve(by_time.size());
  for (const auto& [time, event] : by_time) all.push_back(std::move(*event));
  return chrome_trace(all, started_, now(), dropped);
}

void recorder::note(trace_event&& event, hooks::place where) noexcept {
  if (!is_on() || executor_.forked()) return;
  event.processor = where.processor;
  event.thread = where.thread;
  (event.from == time_point() ? event.from : event.to) = now();
  ring& mine = (*rings_)[event.processor % ring_count_.load(std::memory_order_relaxed)];
  const spin_guard hold(mine.lock);
  if (mine.capacity == 0) return;
  if (mine.events.size() < mine.capacity)
    mine.events.push_back(std::move(event));
  else
    std::swap(mine.events[mine.added % mine.capacity], event);
  ++mine.added;
}

void recorder::run_call(hooks::place where, blocking_call& call) noexcept {
  if (!is_on()) return call.run();
  const time_point began = now();
  call.run();
  note({.what = trace_event::kind::blocking_call, .from = began}, where);
}

strand::pause recorder::run_turn(hooks::place where, routine& resumed) noexcept {
  if (!is_on()) return resumed.run();
  using ending = trace_event::ending;
  trace_event event{.first_turn = !resumed.has_run(),
                    .from = now(),
                    .g = &resumed,
                    .origin = resumed.origin,
                    .name = name_of(resumed)};
  const strand::pause why = resumed.run();
  if (auto name = name_of(resumed)) event.name = std::move(name);
  switch (why) {
    case strand::pause::end: event.ended = ending::end; break;
    case strand::pause::join: event.ended = ending::join; break;
    case strand::pause::park: event.ended = ending::wait; break;
    case strand::pause::arm:
      event.ended = dynamic_cast<blocking_call*>(resumed.waiting) ? ending::wait : ending::io;
      break;
    default: break;
  }
  if (resumed.waiting != nullptr) {
    try {
      constexpr std::size_t longest = 200;
      std::string text = wait_text(*resumed.waiting);
      if (const std::string which = resumed.waiting->subject(); !which.empty())
        text += " (" + which + ")";
      event.waits_for = text.substr(0, longest);
    } catch (...) {
      // The turn is worth having without it.
    }
  }
  note(std::move(event), where);
  return why;
}

void start_trace(scheduler& home, trace_options settings) {
  observer::of(home).trace.start(settings.max_events);
}

std::string stop_trace(scheduler& home) { return observer::of(home).trace.stop(); }

}  // namespace weft::detail

namespace weft {

void start_trace(trace_options settings) {
  detail::start_trace(detail::hooks::current_runtime("start_trace"), settings);
}

std::string stop_trace() {
  return detail::stop_trace(detail::hooks::current_runtime("stop_trace"));
}

}  // namespace weft
