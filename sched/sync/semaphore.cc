// Permits pass straight to the oldest waiter, so a newcomer cannot take them first. Between two
// holds of the lock, the oldest waiter always wants more than is free.
#include <weft/sched/sync/semaphore.h>

#include <mutex>

namespace weft {

bool semaphore::try_acquire(std::ptrdiff_t count) {
  checked(count);
  const std::lock_guard hold(lock_);
  return give(count);
}

void semaphore::put_back_and_serve(std::ptrdiff_t count) {
  wake_list woken;
  const std::lock_guard hold(lock_);
  if (count > PTRDIFF_MAX - free_) detail::throw_misuse("weft::semaphore: too many permits");
  free_ += count;
  serve_waiters(woken);
}

std::ptrdiff_t semaphore::available() const noexcept {
  const std::lock_guard hold(lock_);
  return free_;
}

void semaphore::serve_waiters(wake_list& woken) noexcept {
  while (auto* const oldest = static_cast<detail::permit_wait*>(waiters_.front())) {
    if (oldest->count_ > free_) return;
    if (!waiters_.claim(*oldest)) continue;
    free_ -= oldest->count_;
    woken.add(*oldest);
  }
}

namespace detail {

bool permit_wait::poll() { return source_->try_acquire(count_); }

source_lock permit_wait::guarded_by() noexcept { return source_->lock_; }

bool permit_wait::is_ready() noexcept { return source_->can_give(count_); }

bool permit_wait::poll_locked() {
  source_->free_ -= count_;
  source_->lock_.unlock();
  return true;
}

bool permit_wait::enlist() {
  const std::lock_guard hold(source_->lock_);
  if (is_ready()) return claim() && source_->give(count_);
  source_->waiters_.push(*this);
  return false;
}

bool permit_wait::withdraw() noexcept {
  wake_list woken;  // those that only this one held up
  return wait_queue::withdraw(*this, &source_->waiters_, &source_->lock_,
                              [&] { source_->serve_waiters(woken); });
}

}  // namespace detail
}  // namespace weft
