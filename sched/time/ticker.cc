#include <weft/sched/time/ticker.h>

namespace weft {
namespace {

duration positive(duration period) {
  if (period.length().count() == 0)
    detail::throw_misuse("weft::ticker: the period must be positive");
  return period;
}

}  // namespace

ticker::ticker(duration period) : period_(positive(period)), due_(period.after(now())) {}

void ticker::reset(duration period) { restart(positive(period), period.after(now())); }

void ticker::stop() noexcept { restart(std::chrono::nanoseconds::max(), time_point::max()); }

void ticker::restart(duration period, time_point due) noexcept {
  const spin_guard hold(lock_);
  period_ = period;
  due_ = due;
  if (timer_set_ && move_to(due))
    delivering_ = due;
  else
    restarted_ = true;
}

bool ticker::start(strand& self) {
  detail::routine::of(self).check_process();
  reserve();
  return waiter::start(self);
}

void ticker::reserve() {
  const spin_guard hold(lock_);
  if (std::exchange(awaited_, true)) detail::throw_misuse("weft::ticker: another G is awaiting it");
}

void ticker::pass_over() noexcept {
  const spin_guard hold(lock_);
  awaited_ = timer_set_ = false;
}

bool ticker::poll() {
  const time_point present = now();
  const spin_guard hold(lock_);
  timer_set_ = restarted_ = false;
  delivering_ = due_;
  return due_ <= present;
}

bool ticker::is_ready() noexcept {
  const time_point present = now();
  const spin_guard hold(lock_);
  return due_ <= present;
}

bool ticker::enlist() {
  const spin_guard hold(lock_);
  awaited_ = false;  // if set() throws
  set(due_);
  awaited_ = timer_set_ = true;
  restarted_ = false;
  delivering_ = due_;
  return false;
}

bool ticker::withdraw() noexcept { return clear(); }

void ticker::fire() noexcept {
  if (claim()) wake();
}

result<time_point> ticker::finish() noexcept {
  const spin_guard hold(lock_);
  awaited_ = timer_set_ = false;
  if (was_cancelled()) return failure::cancellation();
  if (!restarted_) {
    const auto missed = (now() - due_) / period_.length();
    due_ = period_.after(due_ + missed * period_.length());
  }
  return result<time_point>(std::in_place, delivering_);
}

}  // namespace weft
