#include <weft/sched/diagnostics/internal/recorder.h>

#include <algorithm>
#include <map>
#include <stdexcept>
#include <utility>

#include <weft/sched/diagnostics.h>
#include <weft/sched/diagnostics/internal/names.h>
#include <weft/sched/diagnostics/internal/observer.h>
#include <weft/sched/diagnostics/internal/text.h>
#include <weft/sched/executor/internal/blocking_call.h>
#include <weft/sched/executor/internal/scheduler.h>

namespace weft::detail {

time_point recorder::now() const noexcept { return home_.backend().now(); }

void recorder::start(std::size_t max_events) {
  constexpr std::size_t most_events = 100'000'000;
  if (max_events == 0 || max_events > most_events)
    throw std::invalid_argument("weft::start_trace: max_events must be from 1 to 100,000,000");
  const std::lock_guard held(switch_);
  if (is_on()) throw_misuse("weft::start_trace: a recording is under way");
  if (rings_ == nullptr) rings_ = std::make_unique<std::array<ring, most_rings>>();
  const std::size_t count = std::min<std::size_t>({home_.procs(), most_rings, max_events});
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
  home_.observer().tell_machines(1);
}

std::string recorder::stop() {
  const std::lock_guard held(switch_);
  if (!on_.exchange(false)) throw_misuse("weft::stop_trace: no recording is under way");
  home_.observer().tell_machines(-1);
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

void recorder::add(trace_event&& event) noexcept {
  ring& mine = (*rings_)[event.processor % ring_count_.load(std::memory_order_relaxed)];
  const spin_guard hold(mine.lock);
  if (mine.capacity == 0) return;
  if (mine.events.size() < mine.capacity)
    mine.events.push_back(std::move(event));
  else
    std::swap(mine.events[mine.added % mine.capacity], event);
  ++mine.added;
}

void recorder::note_steal(const machine& thief, const processor& victim,
                          std::size_t taken) noexcept {
  if (!is_on()) return;
  add({.what = trace_event::kind::steal,
       .processor = thief.last_processor().index,
       .victim = victim.index,
       .taken = static_cast<unsigned>(taken),
       .thread = thief.thread_id,
       .from = now()});
}

void recorder::note_handoff(const machine& stuck, const processor& lost,
                            std::source_location g) noexcept {
  if (!is_on()) return;
  add({.what = trace_event::kind::handoff,
       .processor = lost.index,
       .thread = stuck.thread_id,
       .from = now(),
       .origin = g});
}

void recorder::end_call(const machine& runner, time_point began) noexcept {
  if (began == time_point() || !is_on() || home_.forked()) return;
  add({.what = trace_event::kind::blocking_call,
       .processor = runner.last_processor().index,
       .thread = runner.thread_id,
       .from = began,
       .to = now()});
}

recorded_turn::recorded_turn(const machine& runner, const routine& resumed) noexcept {
  recorder& trace = runner.home.observer().trace;
  if (!trace.is_on()) return;
  into_ = &trace;
  event_ = {.first_turn = !resumed.has_run(),
            .processor = runner.last_processor().index,
            .thread = runner.thread_id,
            .from = trace.now(),
            .g = &resumed,
            .origin = resumed.origin,
            .name = name_of(resumed)};
}

recorded_turn::~recorded_turn() {
  if (into_ == nullptr || into_->home_.forked()) return;
  using ending = trace_event::ending;
  const routine& paused = *event_.g;
  event_.to = into_->now();
  if (auto name = name_of(paused)) event_.name = std::move(name);
  switch (paused.paused) {
    case strand::pause::end: event_.ended = ending::end; break;
    case strand::pause::join: event_.ended = ending::join; break;
    case strand::pause::park: event_.ended = ending::wait; break;
    case strand::pause::arm:
      event_.ended = dynamic_cast<blocking_call*>(paused.waiting) ? ending::wait : ending::io;
      break;
    default: break;
  }
  if (paused.waiting != nullptr) {
    try {
      constexpr std::size_t longest = 200;
      std::string text = wait_text(*paused.waiting);
      if (const std::string which = paused.waiting->subject(); !which.empty())
        text += " (" + which + ")";
      event_.waits_for = text.substr(0, longest);
    } catch (...) {
      // The turn is worth having without it.
    }
  }
  into_->add(std::move(event_));
}

void start_trace(scheduler& home, trace_options settings) {
  home.check_process();
  home.observer().trace.start(settings.max_events);
}

std::string stop_trace(scheduler& home) {
  home.check_process();
  return home.observer().trace.stop();
}

}  // namespace weft::detail

namespace weft {

void start_trace(trace_options settings) {
  detail::start_trace(detail::scheduler::current("start_trace"), settings);
}

std::string stop_trace() { return detail::stop_trace(detail::scheduler::current("stop_trace")); }

}  // namespace weft
