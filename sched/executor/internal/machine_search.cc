// What an M does when its P has nothing ready: it looks in the global queue, polls, steals, and at
// last sleeps.
#include <algorithm>
#include <utility>

#include <weft/sched/executor/internal/machine.h>
#include <weft/sched/executor/internal/scheduler.h>

namespace weft::detail {

// Null if the M is to leave its loop.
routine* machine::find_work() noexcept {
  running_.store(nullptr, std::memory_order_release);
  for (bool was_idle = false; !leaving_;) {
    if (is_pinned()) return signal.park(), pinned_;
    if (const assignment given = std::exchange(assignment_, {}); given.processor != nullptr) {
      counted.wakes.add();
      acquire(*given.processor);
      searching_ = given.searching;
      home.driver().notice_activity();
    } else if (given.call != nullptr) {
      counted.wakes.add();
      call_ = given.call;
      if (routine* const caller = run_calls()) processor_->queues.push(*caller);
    }
    if (!has_processor()) {
      if (home.check_finished() || !home.driver().add_spare(*this) || !sleep()) return nullptr;
      continue;
    }

    processor& mine = *processor_;
    routine* found = nullptr;
    bool busy_victim = false;
    if (mine.index < home.procs()) {
      found = look_nearby();
      if (found == nullptr)
        found = search(busy_victim);
      else if (was_idle && hands_over(*found))
        found = nullptr;
    } else {
      poll_events();
      while (routine* const each = pop_local()) home.inject(*each);
    }
    if (found != nullptr) {
      if (std::exchange(searching_, false)) {
        home.idle().stop_searching();
        home.second_look();
      } else if (mine.queues.is_shared() && mine.queues.size() != 0) {
        home.announce_work();
      }
      return found;
    }
    if (mine.io().has_unflushed()) continue;
    was_idle = !busy_victim;
    if (busy_victim) {
      // Gs that hand over to each other would wake this M at every turn. Staying a searcher spares
      // them that, and a nap spares their cache lines.
      const time_point until = home.backend().now() + std::chrono::microseconds(20);
      mine.io().sleep(*io, std::min(until, mine.timers.earliest()));
    } else if (!leaving_ && !go_idle()) {
      return nullptr;
    }
  }
  return nullptr;
}

routine* machine::look_nearby() noexcept {
  processor& mine = *processor_;
  // Taking Gs one by one from a thread that makes them slows it down more than running them would.
  // A few microseconds let a batch gather, and often spare a sleep.
  if (mine.queues.size() == 0 && std::exchange(took_few_, false) && !mine.io().has_unflushed())
    spin(256);
  // A G that keeps losing its P comes back by this way alone, so it has checkpoints too.
  const bool is_due = slice_.count_turn() || mine.poll_requested.load(relaxed);
  if (is_due) slice_.skip_check();
  if (is_due) mine.queues.admit_expired();
  if (is_due || mine.queues.size() == 0) refill(local_queues::capacity / 2);
  if (is_due || mine.queues.size() == 0) poll_events();
  return pop_local();
}

// Gs on two Ps that answer each other over a socket wake a thread with each message, which takes
// longer than all else that they do. So a P that is woken again and again for one brief turn gives
// that G to a lower P that has as little to do. If that P comes to have more, it is stolen back.
bool machine::hands_over(routine& woken) noexcept {
  constexpr std::uint32_t enough_wakes = 16;
  constexpr std::chrono::microseconds brief_cycle(200);
  const processor& mine = *processor_;
  if (mine.index == 0 || searching_ || mine.queues.size() != 0 || mine.io().has_unflushed()) {
    lone_wakes_ = 0;
    return false;
  }
  if (lone_wakes_++ == 0) lone_wakes_began_ = home.backend().now();
  if (lone_wakes_ < enough_wakes || !home.idle().has_polling_below(mine.index)) return false;
  if (home.backend().now() - lone_wakes_began_ > std::exchange(lone_wakes_, 0) * brief_cycle)
    return false;
  home.inject(woken);
  return true;
}

routine* machine::pop_local() noexcept {
  if (routine* const recent = processor_->queues.pop_in_slice()) return recent;
  slice_.begin();
  routine* const oldest = processor_->queues.pop_oldest();
  return oldest != nullptr ? oldest : processor_->queues.pop_expired();
}

void machine::refill(std::uint32_t most) noexcept {
  const std::size_t taken = processor_->queues.refill(most, home.procs());
  if (taken == 0) return;
  counted.from_global.add(taken);
  took_few_ = taken < most && home.driver().has_threads();
}

// `busy_victim` is set if a P has Gs that wake each other in turn, which it would not pay to take.
routine* machine::search(bool& busy_victim) noexcept {
  const std::span all = home.processors();
  if (all.size() == 1) return nullptr;
  if (!searching_) {
    // With no P to steal from, the next G is likelier to come from the poller than from a thread.
    const bool is_alone = home.idle().count(home.procs()) + 1 == home.procs();
    if ((is_alone && processor_->io().busy()) || !home.idle().start_searching(home.procs()))
      return nullptr;
  }
  searching_ = true;

  local_queues& mine = processor_->queues;
  processor* with_next = nullptr;
  std::size_t probes_left = all.size();
  const auto probe = [&](unsigned index) {
    processor& victim = *all[index];
    if (&victim == processor_) return false;
    counted.probed.add();
    if (victim.timers_overdue.load(relaxed) && victim.timers_overdue.exchange(false)) {
      delivering_ = true;
      victim.timers.fire_due(home.backend().now(), local_queues::capacity / 2);
      delivering_ = false;
      if (mine.size() != 0) return true;
    }
    if (victim.queues.is_shared()) {
      if (count_steal(victim, mine.steal_from(victim.queues))) return true;
      if (with_next == nullptr && victim.queues.has_next()) with_next = &victim;
    }
    return --probes_left == 0;
  };
  // The first round sees every busy P. The others only give new work a moment to come.
  for (int round = 0; round < 8; ++round, probes_left = 1) {
    home.idle().find_busy(all.size(), draw(), probe);
    if (routine* const stolen = pop_local()) return stolen;
    if (home.global().size() != 0) return look_nearby();
    spin(16);
  }
  busy_victim = with_next != nullptr;
  if (busy_victim) count_steal(*with_next, mine.steal_next_from(with_next->queues));
  return pop_local();
}

bool machine::count_steal(const processor& victim, std::size_t taken) noexcept {
  if (taken == 0) return false;
  counted.stolen.add(taken);
  took_few_ = taken < local_queues::capacity / 2 && victim.queues.children() == 0;
  if (hooks* const watching = home.hooks()) watching->note_steal(place(), victim.index, taken);
  return true;
}

// False if the M is to leave its loop.
bool machine::go_idle() noexcept {
  processor& mine = *processor_;
  if (home.check_finished()) return false;
  if (mine.poll_requested.load(relaxed)) return true;
  if (home.driver().has_threads() && !mine.needs_watching()) {
    // It is a spare first, so that it can be the searcher that its own second look wakes.
    if (!home.driver().add_spare(*this)) return false;
    free_processor();
    return sleep();
  }

  home.idle().add({mine.index, idle_set::state::polling});
  polling_ = true;
  if (std::exchange(searching_, false)) home.idle().stop_searching();
  home.second_look();
  if (!mine.poll_requested.load(relaxed)) {
    counted.sleeps.add();
    if (!may_sleep_) return false;
    mine.io().sleep(*io, mine.timers.earliest());
  }
  stop_polling();
  return true;
}

void machine::stop_polling() noexcept {
  if (!std::exchange(polling_, false)) return;
  searching_ = !home.idle().take({processor_->index, idle_set::state::polling});
  if (searching_) counted.wakes.add();
  home.driver().notice_activity();
}

void machine::free_processor() noexcept {
  processor& mine = *processor_;
  release();
  home.idle().add({mine.index, idle_set::state::free});
  if (std::exchange(searching_, false)) home.idle().stop_searching();
  home.second_look();
  if (mine.poll_requested.load(relaxed)) home.wake(mine);
}

bool machine::sleep() noexcept {
  counted.sleeps.add();
  return home.driver().sleep(*this);
}

}  // namespace weft::detail
