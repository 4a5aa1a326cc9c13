#include <weft/sched/executor/internal/thread_pool.h>

#include <memory>
#include <utility>
#include <vector>

namespace weft::detail {

worker* thread_pool::take(bool may_start) noexcept {
  worker* taken = nullptr;
  {
    const shared_guard hold(lock_);
    if (worker* const spare = spares_.back()) {
      spares_.remove(*spare);
      return spare;
    }
    if (!may_start || stopped_ || live_ >= most_) return nullptr;
    ++live_;
    ++started_;
    ++unfinished_;
    taken = unused_.pop_front();
  }
  if (taken == nullptr) taken = &make_();

  using launch = std::pair<thread_pool*, worker*>;
  const auto body = [](void* given) -> void* {
    const auto [pool, self] = *std::unique_ptr<launch>(static_cast<launch*>(given));
    pthread_setname_np(pthread_self(), "weft");
    self->signal.park();
    self->work();
    pool->end_thread(*self);
    return nullptr;
  };
  auto given = std::make_unique<launch>(this, taken);
  if (pthread_t thread{}; pthread_create(&thread, nullptr, body, given.get()) == 0)
    return given.release(), taken;  // NOLINT(bugprone-unused-return-value): the thread owns it.

  {
    const shared_guard hold(lock_);
    unused_.push_back(*taken);
    --live_;
    --started_;
    --unfinished_;
  }
  thread_ended_.unpark();
  return nullptr;
}

void thread_pool::end_thread(worker& self) noexcept {
  std::optional<pthread_t> previous;
  {
    const shared_guard hold(lock_);
    unused_.push_back(self);
    --unfinished_;
    previous = std::exchange(last_ended_, pthread_self());
  }
  thread_ended_.unpark();
  if (previous) pthread_join(*previous, nullptr);
}

bool thread_pool::add_spare(worker& self) noexcept {
  const shared_guard hold(lock_);
  if (!stopped_) spares_.push_back(self);
  return !stopped_;
}

bool thread_pool::sleep(worker& self) noexcept {
  while (!self.signal.park(live_ > kept_
                               ? duration(idle_time_).after(std::chrono::steady_clock::now())
                               : time_point::max())) {
    const shared_guard hold(lock_);
    if (!self.listed() || live_ <= kept_) continue;
    spares_.remove(self);
    --live_;
    ++retired_;
    return false;
  }
  return true;
}

// With nothing to do, each comes back to add_spare().
void thread_pool::wake_spares() noexcept {
  std::vector<worker*> woken;
  while (worker* const spare = take(false)) woken.push_back(spare);
  for (worker* const each : woken) each->signal.unpark();
}

void thread_pool::keep(unsigned count) noexcept {
  if (kept_.exchange(count) > count) wake_spares();
}

void thread_pool::stop() noexcept {
  {
    const shared_guard hold(lock_);
    stopped_ = true;
  }
  wake_spares();
  thread_ended_.unpark();
}

void thread_pool::join() noexcept {
  std::optional<pthread_t> last;
  for (;; thread_ended_.park()) {
    const shared_guard hold(lock_);
    if (!stopped_ || unfinished_ != 0) continue;
    last = std::exchange(last_ended_, std::nullopt);
    break;
  }
  if (last) pthread_join(*last, nullptr);
}

void thread_pool::add_counts_to(statistics& sum) noexcept {
  const shared_guard hold(lock_);
  sum.threads += unfinished_;
  sum.threads_started += started_;
  sum.threads_retired += retired_;
  sum.shared_locks += lock_.acquisitions.get();
}

}  // namespace weft::detail
