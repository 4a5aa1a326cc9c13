#include <weft/sched/executor/join_handle.h>

#include <weft/sched/internal/text.h>

namespace weft::detail {

join_waiter& join_waiter::operator=(join_waiter&& other) noexcept {
  spawned* const replaced = std::exchange(target_, std::exchange(other.target_, nullptr));
  use_.store(other.use_.load());
  if (replaced != nullptr) replaced->drop_handle();
  return *this;
}

spawned& join_waiter::checked() const {
  if (target_ == nullptr) throw_misuse("weft::join_handle: it is empty, or was moved from");
  return *target_;
}

bool join_waiter::start(strand& self) {
  routine::of(self).check_process();
  reserve_for(&self);
  return waiter::start(self);
}

void join_waiter::reserve() { reserve_for(current_routine()); }

void join_waiter::reserve_for(const strand* self) {
  if (&checked() == self) throw_misuse("weft::join_handle: a G cannot await itself");
  use seen = use::none;
  if (!use_.compare_exchange_strong(seen, use::awaited)) {
    throw_misuse(seen == use::spent ? "weft::join_handle: awaited twice"
                                    : "weft::join_handle: another G is awaiting it");
  }
}

std::string join_waiter::subject() const { return "started at " + place_text(target_->origin); }

spawned* join_waiter::take() noexcept {
  const bool ended = !was_cancelled();
  if (ended) target_->mark_observed();
  // Pairs with the next reserve_for().
  use_.store(ended ? use::spent : use::none, std::memory_order_release);
  return ended ? target_ : nullptr;
}

}  // namespace weft::detail
