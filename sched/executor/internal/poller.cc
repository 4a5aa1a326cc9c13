#include <weft/sched/executor/internal/poller.h>

#include <weft/sched/executor/internal/scheduler.h>

namespace weft::detail {

poller& poller::of(machine& runner) noexcept { return runner.last_processor().io(); }

void poller::replace(machine& runner, std::unique_ptr<poller> better) noexcept {
  runner.last_processor().use(std::move(better));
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
