#include <weft/sched/executor/internal/poller.h>

#include <algorithm>

#include <weft/sched/executor/internal/scheduler.h>

namespace weft::detail {

// A thread that trades values with a G is answered sooner than it could sleep and be woken, so it
// spins first, for about as long as the G's thread takes to wake. Each spin in vain doubles the
// sleeps that go without one.
void poller::sleep(thread_io& /*self*/, time_point until) noexcept {
  using std::chrono::steady_clock;
  constexpr unsigned most_doublings = 8;
  if (sleeps_until_spin_ != 0) {
    --sleeps_until_spin_;
  } else {
    const time_point end = std::min(until, steady_clock::now() + std::chrono::microseconds(30));
    while (!sleeper_.is_notified() && steady_clock::now() < end) spin(4);
    vain_spins_ = sleeper_.is_notified() ? 0 : std::min(vain_spins_ + 1, most_doublings);
    sleeps_until_spin_ = (1U << vain_spins_) - 1;
  }
  sleeper_.park(until);
}

poller& poller::of(machine& runner) noexcept { return runner.last_processor().io(); }

void poller::replace(machine& runner, std::unique_ptr<poller> better) noexcept {
  runner.last_processor().use(std::move(better));
}

bool poller::has_ready_gs() const noexcept {
  return owner_ != nullptr && owner_->queues.size() != 0;
}

void poller::request_poll() noexcept {
  WEFT_THIS_THREAD();
  if (machine* const self = machine::here) {
    const processor_guard guard(*self);
    if (guard && &self->last_processor() == owner_)
      return owner_->poll_requested.store(true, std::memory_order_relaxed);
  }
  owner_->home.wake(*owner_);
}

backend* backend::find_current() noexcept {
  const scheduler* const home = scheduler::find_current();
  return home != nullptr ? &home->backend() : nullptr;
}

}  // namespace weft::detail
