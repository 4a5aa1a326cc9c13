#include <weft/sched/channel/internal/biased_lock.h>

#include <chrono>
#include <thread>

#include <weft/sched/executor/internal/scheduler.h>
#include <weft/sched/sync/internal/backoff.h>

namespace weft::detail {
namespace {

bool may_be_favourite() noexcept {
  const scheduler* const home = scheduler::find_current();
  return home != nullptr && !home->settings().single_thread && home->can_fence_threads();
}

}  // namespace

void biased_lock::review() noexcept {
  WEFT_THIS_THREAD();
  const thread_state* const me = &my_thread();
  if (favourite_.load(std::memory_order_relaxed) != nullptr) {
    revoke();
  } else if (candidate_ != me) {
    if (losses_ == 0) candidate_ = me;
    streak_ = candidate_ == me ? 1 : 0;
  } else if (streak_ != samples - 1) {
    ++streak_;
  } else if (may_be_favourite()) {
    streak_ = 0;
    until_review_ = 1;
    biased_ = true;
    inside_.store(true, std::memory_order_relaxed);
    favourite_.store(me, std::memory_order_relaxed);
    plain_.unlock();
    return;
  }
  until_review_ = uses_before_bias / samples << losses_;
}

void biased_lock::revoke() noexcept {
  favourite_.store(nullptr, std::memory_order_relaxed);
  full_fence();
  // A seccomp filter that came after the runtime may refuse. Then time has to be the fence: no
  // processor keeps a store to itself for this long.
  if (!fence_all_threads()) std::this_thread::sleep_for(std::chrono::milliseconds(20));
  for (backoff waiting; inside_.load(std::memory_order_acquire);) waiting.pause();
  biased_ = false;
  constexpr std::uint8_t most_doublings = 17;
  static_assert(uses_before_bias << most_doublings != 0);
  if (losses_ < most_doublings) ++losses_;
}

}  // namespace weft::detail
