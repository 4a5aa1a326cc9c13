// What an M does when its P has nothing ready: it looks in the global queue, polls, steals, and at
// last sleeps.
#include <algorithm>
#include <utility>

#include <weft/core/memory/internal/prefetch.h>
#include <weft/sched/diagnostics/internal/observer.h>
#include <weft/sched/executor/internal/blocking_call.h>
#include <weft/sched/executor/internal/machine.h>
#include <weft/sched/executor/internal/scheduler.h>

namespace weft::detail {

// Null if the M is to leave its loop.
routine* machine::find_work() noexcept {
  running_.store(nullptr, std::memory_order_release);
  while (!leaving_) {
    if (!has_processor()) {
      if (call == nullptr && !home.sleep(*this, false)) return nullptr;
      run_calls();
      continue;
    }
    routine* found = nullptr;
    bool busy_victim = false;
    if (processor_->enabled.load(std::memory_order_relaxed)) {
      found = look_nearby();
      if (found == nullptr) found = search(busy_victim);
    } else {
      tend();
      spill();
    }
    if (found != nullptr) {
      if (std::exchange(searching, false))
        home.stop_searching();
      else if (processor_->is_shared() && processor_->queued() != 0)
        home.announce_work();
      return found;
    }
    if (processor_->io != nullptr && processor_->io->has_unflushed()) continue;
    if (busy_victim)
      nap();
    else if (!leaving_ && !rest())
      return nullptr;
  }
  return nullptr;
}

routine* machine::look_nearby() noexcept {
  processor& mine = *processor_;
  // Taking Gs one by one from a thread that makes them slows it down more than running them would.
  // A few microseconds let a batch gather, and often spare a sleep.
  if (mine.queued() == 0 && std::exchange(gleaning_, false) &&
      !(mine.io != nullptr && mine.io->has_unflushed()))
    spin(256);
  // A G that makes blocking calls in a loop comes back by this way alone, so it has a beat too.
  const bool at_beat = --until_beat_ == 0 || mine.attention.load(std::memory_order_relaxed);
  if (at_beat || mine.queued() == 0) refill_from_global(processor::queue_capacity / 2);
  if (at_beat || mine.queued() == 0) tend();
  return pop_local();
}

routine* machine::pop_local() noexcept {
  routine* const recent = processor_->pop_recent();
  return recent != nullptr ? recent : processor_->queue.pop(processor_->is_shared());
}

void machine::refill_from_global(std::uint32_t most) noexcept {
  if (!home.has_global_work()) return;
  processor::queue_type& queue = processor_->queue;
  // Even a queue that stays full must let one in, or the global queue would starve.
  const std::uint32_t space = std::max(processor::queue_capacity - queue.size(), 1U);
  processor::queue_type::half room;
  const std::span taken = home.take_global(std::span(room).first(std::min(most, space)));
  counted.from_global.add(taken.size());
  gleaning_ = taken.size() < most && !home.settings().single_thread;
  adopt(taken);
}

// They were last written on another thread, so asking for them all now saves a miss for each.
void machine::adopt(std::span<routine* const> taken) noexcept {
  constexpr std::size_t usual_size = 256;  // with a callable, or a fiber's registers
  for (routine* const each : taken) {
    prefetch_to_write(each, usual_size);
    if (!processor_->queue.push(each)) overflow(*each);
  }
}

// `busy_victim` is set if a P has Gs that wake each other in turn, which it would not pay to take.
routine* machine::search(bool& busy_victim) noexcept {
  if (home.processor_count() == 1) return nullptr;
  if (!searching && !home.start_searching()) return nullptr;
  searching = true;

  constexpr int rounds = 8;
  bool seen_next = false;
  for (int round = 0; round < rounds; ++round) {
    const unsigned count = home.processor_count();
    random_ = random_ * 1664525 + 1013904223;
    for (unsigned i = 0; i < count; ++i) {
      processor& victim = home.processor_at((i + (random_ >> 16)) % count);
      if (&victim == processor_ || !victim.is_shared()) continue;
      if (routine* const stolen = steal_from(victim)) return stolen;
      seen_next = seen_next || victim.run_next.load(std::memory_order_relaxed) != nullptr;
    }
    if (home.has_global_work()) return nullptr;
    spin(16);
  }
  busy_victim = seen_next;
  return seen_next ? steal_next() : nullptr;
}

void machine::count_steal(const processor& victim, std::size_t taken) noexcept {
  counted.stolen.add(taken);
  if (observed.load(std::memory_order_relaxed)) [[unlikely]]
    home.observer().trace.note_steal(*this, victim, taken);
}

routine* machine::steal_from(processor& victim) noexcept {
  processor::queue_type::half room;
  const std::span<routine*> taken = victim.queue.take_half(room);
  if (taken.empty()) {
    routine* const child = victim.forks.steal();
    if (child != nullptr) count_steal(victim, 1);
    return child;
  }
  count_steal(victim, taken.size());
  gleaning_ = taken.size() < room.size();
  adopt(taken.subspan(1));
  return taken.front();
}

// A G that was just woken usually runs in a moment where it is, when its waker waits. It is taken
// only if the waker goes on running.
routine* machine::steal_next() noexcept {
  for (unsigned i = 0; i < home.processor_count(); ++i) {
    processor& victim = home.processor_at(i);
    if (&victim == processor_ || !victim.is_shared()) continue;
    const std::uint64_t resumes = victim.resumes.get();
    routine* next = victim.run_next.load(std::memory_order_relaxed);
    if (next == nullptr) continue;
    spin(128);
    if (victim.resumes.get() == resumes && victim.run_next.compare_exchange_strong(next, nullptr)) {
      count_steal(victim, 1);
      return next;
    }
  }
  return nullptr;
}

// Gs that hand over to each other would wake this M at every turn. Staying a searcher spares them
// that, and a nap spares their cache lines.
void machine::nap() noexcept {
  const time_point until = home.backend().now() + std::chrono::microseconds(20);
  home.backend().sleep(*processor_, std::min(until, processor_->timers.earliest()));
}

void machine::spill() noexcept {
  while (routine* const each = pop_local()) home.inject(*each);
}

// False if the M is to leave its loop.
bool machine::rest() noexcept {
  processor& mine = *processor_;
  switch (home.idle(*this)) {
    case scheduler::verdict::look_again: return true;
    case scheduler::verdict::finished: return false;
    case scheduler::verdict::sleep: return home.sleep(*this, true);
    case scheduler::verdict::poll: break;
  }
  if (!patient_) return false;
  home.backend().sleep(mine, mine.timers.earliest());
  home.stop_polling(*this);
  return true;
}

void machine::run_calls() noexcept {
  while (blocking_call* const mine = std::exchange(call, nullptr)) {
    const time_point began = std::chrono::steady_clock::now();
    leave();
    const time_point traced = home.observer().trace.begin_call();
    mine->run();
    home.observer().trace.end_call(*this, traced);
    inside_.store(true, std::memory_order_relaxed);
    if (home.forked()) die(forked_message);
    home.end_call(*this, std::chrono::steady_clock::now() - began);
    // With a P, this M is about to run the G, and no other need be woken for it.
    tending_ = true;
    mine->wake();
    tending_ = false;
  }
}

}  // namespace weft::detail
