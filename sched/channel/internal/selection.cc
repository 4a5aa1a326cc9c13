#include <weft/sched/channel/internal/selection.h>

#include <algorithm>
#include <set>
#include <utility>

#include <weft/sched/executor/internal/machine.h>
#include <weft/sched/internal/text.h>

namespace weft::detail {
namespace {

// Fisher and Yates's shuffle, on SplitMix64.
WEFT_PER_THREAD void shuffle(std::span<select_arm*> arms) noexcept {
  WEFT_THIS_THREAD();
  static constinit thread_local std::uint64_t outside_runtime = 0;
  std::uint64_t& draws = machine::here != nullptr ? machine::here->select_draws : outside_runtime;
  for (std::size_t left = arms.size(); left > 1; --left) {
    std::uint64_t bits = draws += 0x9e3779b97f4a7c15U;
    bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebU;
    std::swap(arms[left - 1], arms[((bits >> 32U) * left) >> 32U]);
  }
}

// The locks of several sources, which other selects take in other orders. It waits only for a lock
// whose address is above all that it holds, so no two wait for each other.
class held_locks {
 public:
  explicit held_locks(std::span<source_lock> room) noexcept : room_(room) {}
  held_locks(const held_locks&) = delete;
  held_locks& operator=(const held_locks&) = delete;
  ~held_locks() { release_all_but({}); }

  // It holds `wanted` on return. False if it had to let go of the others for that.
  bool add(source_lock wanted) noexcept {
    bool is_highest = true;
    for (const source_lock& held : room_.first(count_)) {
      if (held.address() == wanted.address()) return true;
      is_highest = is_highest && held.address() < wanted.address();
    }
    const bool keeps_others = is_highest || wanted.try_lock();
    if (!keeps_others) release_all_but({});
    if (is_highest || !keeps_others) wanted.lock();
    room_[count_++] = wanted;
    return keeps_others;
  }

  // `kept` is then the caller's to unlock.
  void release_all_but(source_lock kept) noexcept {
    for (const source_lock& held : room_.first(std::exchange(count_, 0)))
      if (held.address() != kept.address()) held.unlock();
  }

 private:
  std::span<source_lock> room_;
  std::size_t count_ = 0;
};

}  // namespace

bool selection::start(strand& self, std::span<select_arm*> arms, std::span<source_lock> locks) {
  locks_ = locks.data();
  adopt(arms);
  return waiter::start(self);
}

void selection::poll(std::span<select_arm*> arms, std::span<source_lock> locks) {
  locks_ = locks.data();
  adopt(arms);
  choose(false);
}

bool selection::poll_alone(select_arm& arm) {
  arm.reserve();
  try {
    if (arm.guarded_by() && poll_afresh(arm)) return true;
  } catch (...) {
    arm.pass_over();
    throw;
  }
  arm.pass_over();
  return false;
}

bool selection::poll_afresh(select_arm& arm) {
  arm.choice_ = nullptr;
  arm.cancelled_ = false;
  return arm.poll();
}

bool selection::enlist() { return choose(true); }

bool selection::withdraw() noexcept {
  waiter* none = nullptr;
  // Pairs with the arms' claims.
  return chosen_.compare_exchange_strong(none, this, std::memory_order_acq_rel);
}

std::string selection::subject() const {
  // Sorted, since the arms have been shuffled.
  std::set<std::string> kinds;
  for (const select_arm* const arm : arms_) kinds.insert(wait_text(*arm));
  std::string text;
  for (const std::string& each : kinds) text += (text.empty() ? "" : " or ") + each;
  return text;
}

void selection::adopt(std::span<select_arm*> arms) noexcept {
  arms_ = {arms.begin(), std::remove(arms.begin(), arms.end(), nullptr)};
  if (order_ == arm_order::random) shuffle(arms_);
  has_enlisted_ = false;
  chosen_.store(nullptr, std::memory_order_relaxed);
}

// True if an arm has taken effect, and nobody is going to wake the G.
bool selection::choose(bool may_wait) {
  try {
    for (; reserved_ < arms_.size(); ++reserved_) arms_[reserved_]->reserve();
    for (;;) {
      select_arm* const taken = may_wait && order_ == arm_order::random
                                    ? take_any()
                                    : take_first(arms_, {locks_, arms_.size()});
      chosen_.store(taken, std::memory_order_relaxed);
      if (taken != nullptr) return true;
      if (!may_wait) return false;
      has_enlisted_ = true;
      if (const round ended = enlist_arms(); ended != round::retracted) return ended == round::won;
      withdraw_arms(nullptr);
    }
  } catch (...) {
    chosen_.store(this, std::memory_order_relaxed);
    conclude({});
    throw;
  }
}

select_arm* selection::take_any() {
  for (select_arm* const arm : arms_)
    if (poll_afresh(*arm)) return arm;
  return nullptr;
}

// Lets the first arm that is ready take effect, and gives it. Null if at some instant none was.
//
// That instant is when the locks of all arms so far are held, and the winner keeps its own until it
// has had its effect. An arm with no lock cannot be asked meanwhile, since it may make a system
// call. So where there is one, a candidate wins only in the round after it was first found ready:
// the arms before it have then been found unready since.
select_arm* selection::take_first(std::span<select_arm*> arms, std::span<source_lock> locks) {
  for (select_arm* const arm : arms) {
    arm->choice_ = nullptr;
    arm->cancelled_ = arm->polled_in_vain_ = false;
  }
  const auto is_unlocked_and_ready = [](select_arm* arm) {
    return !arm->polled_in_vain_ && !arm->guarded_by() && arm->is_ready();
  };
  held_locks held(locks);
  for (auto candidate = arms.end();;) {
    bool skipped_any = false;
    source_lock lock;
    auto first = arms.begin();
    while (first != arms.end()) {
      lock = (*first)->guarded_by();
      if (!lock) {
        skipped_any = true;
      } else if (!held.add(lock)) {
        first = arms.begin();
        continue;
      } else if ((*first)->is_ready()) {
        break;
      }
      ++first;
    }

    if (first != arms.end() && (!skipped_any || first == candidate)) {
      held.release_all_but(lock);
      if ((*first)->poll_locked()) return *first;
      candidate = arms.end();
      continue;
    }
    held.release_all_but({});
    if (skipped_any) {
      const auto unlocked = std::find_if(arms.begin(), first, is_unlocked_and_ready);
      if (unlocked != first && (unlocked == arms.begin() || unlocked == candidate)) {
        if ((*unlocked)->poll()) return *unlocked;
        (*unlocked)->polled_in_vain_ = true;
        continue;
      }
      first = unlocked;
    }
    if (first == arms.end()) return nullptr;
    candidate = first;
  }
}

// If it throws, no arm can be claimed any more, and none has taken effect.
selection::round selection::enlist_arms() {
  for (select_arm* const arm : arms_) {
    arm->self_ = self_;
    arm->choice_ = &chosen_;
    try {
      if (arm->enlist())
        return std::exchange(arm->retracted_, false) ? round::retracted : round::won;
    } catch (...) {
      if (arm->claim()) throw;
      break;  // another arm has won, so this one does not matter
    }
    ++enlisted_;
    if (chosen_.load(std::memory_order_relaxed) != nullptr) break;
  }
  return round::waiting;
}

void selection::withdraw_arms(const waiter* winner) noexcept {
  for (select_arm* const arm : arms_.first(std::exchange(enlisted_, 0)))
    if (arm != winner) arm->withdraw();
}

// An arm with no lock claims when its timer or its poller gets round to it, so it may have been
// ready before the winner was.
waiter* selection::reconsider(waiter* winner, std::span<source_lock> locks) noexcept {
  const auto won = std::find(arms_.begin(), arms_.end(), winner);
  const auto is_late = [](select_arm* arm) { return !arm->guarded_by(); };
  if (won == arms_.end() || std::none_of(arms_.begin(), won, is_late) || !(*won)->took_nothing())
    return winner;
  try {
    select_arm* const earlier = take_first({arms_.begin(), won}, locks);
    return earlier != nullptr ? earlier : winner;
  } catch (...) {
    return winner;  // the arm that threw had no effect, and another has won
  }
}

const waiter* selection::conclude(std::span<source_lock> locks) noexcept {
  waiter* winner = chosen_.load(std::memory_order_relaxed);
  withdraw_arms(winner);
  if (has_enlisted_ && order_ == arm_order::as_written) winner = reconsider(winner, locks);
  for (select_arm* const arm : arms_.first(std::exchange(reserved_, 0)))
    if (arm != winner) arm->pass_over();
  return winner != this ? winner : nullptr;
}

}  // namespace weft::detail
