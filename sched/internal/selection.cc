#include <weft/sched/internal/selection.h>

#include <algorithm>
#include <set>
#include <utility>

#include <weft/sched/diagnostics/text.h>
#include <weft/sched/internal/machine.h>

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

}  // namespace

bool selection::start(strand& self, std::span<select_arm*> arms) {
  adopt(arms);
  return waiter::start(self);
}

void selection::poll(std::span<select_arm*> arms) {
  adopt(arms);
  choose(false);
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
  chosen_.store(nullptr, std::memory_order_relaxed);
}

// True if an arm has taken effect, and nobody is going to wake the G.
bool selection::choose(bool may_wait) {
  try {
    for (; reserved_ < arms_.size(); ++reserved_) arms_[reserved_]->reserve();
    for (;;) {
      if (poll_arms()) return true;
      if (!may_wait) return false;
      if (const round ended = enlist_arms(); ended != round::retracted) return ended == round::won;
      withdraw_arms(nullptr);
      chosen_.store(nullptr, std::memory_order_relaxed);
    }
  } catch (...) {
    chosen_.store(this, std::memory_order_relaxed);
    conclude();
    throw;
  }
}

bool selection::poll_arms() {
  for (select_arm* const arm : arms_) {
    arm->choice_ = nullptr;
    arm->cancelled_ = false;
    if (arm->poll()) {
      chosen_.store(arm, std::memory_order_relaxed);
      return true;
    }
  }
  return false;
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

const waiter* selection::conclude() noexcept {
  const waiter* const winner = chosen_.load(std::memory_order_relaxed);
  withdraw_arms(winner);
  for (select_arm* const arm : arms_.first(std::exchange(reserved_, 0)))
    if (arm != winner) arm->pass_over();
  return winner != this ? winner : nullptr;
}

}  // namespace weft::detail
