#include <weft/sched/scope.h>

#include <system_error>

#include <weft/sched/internal/scheduler.h>
#include <weft/sched/wait_queue.h>

namespace weft {

void scope::open() {
  (void)detail::scheduler::current("with_scope");  // throws after a fork
  detail::routine& self = *detail::current_routine();
  nested_.enter(self, false);
  children_ = {self.home, &nested_, this};
}

void scope::child_started() noexcept {
  const spin_guard hold(lock_);
  ++alive_;
}

void scope::child_failed(const failure& error) noexcept {
  failure copy = error;
  {
    const spin_guard hold(lock_);
    if (error.is_cancellation()) {
      child_was_cancelled_ = true;
      return;
    }
    errors_.merge(std::move(copy));
  }
  cancel();
}

// The scope may be gone as soon as the lock is.
void scope::child_ended() noexcept {
  wake_list released;
  const spin_guard hold(lock_);
  if (--alive_ != 0) return;
  while (join_operation* const each = joiners_.pop_front()) {
    each->queued_ = false;
    if (each->claim()) released.add(*each);
  }
}

scope::join_operation scope::close(const failure& body) noexcept {
  body_was_stopped_ = body.is_cancellation() && !nested_.cancelled();
  if (body.is_error())
    child_failed(body);
  else if (body)
    cancel();
  return {*this, true};
}

failure scope::conclude(const failure& body, bool needs_value) {
  nested_.leave();
  if (errors_) return std::move(errors_);
  if (body_was_stopped_ || ((body || child_was_cancelled_) && nested_.outer().cancelled()))
    return failure::cancellation();
  if (body && needs_value)
    return failure::system(std::make_error_code(std::errc::operation_canceled),
                           "weft::with_scope: cancel() stopped the body before it had a result");
  return {};
}

bool scope::join_operation::in_body() const noexcept { return self().scope == &joined_->nested_; }

bool scope::join_operation::start(strand& self) {
  if (detail::routine::of(self).scope == &joined_->nested_) return begin_regardless(self);
  if (detail::routine::of(self).node.is_in_child_of(joined_->nested_))
    detail::throw_misuse("weft::scope::join: a child of the scope would wait for itself");
  return waiter::start(self);
}

bool scope::join_operation::enlist() {
  const spin_guard hold(joined_->lock_);
  if (joined_->alive_ == 0) return claim();
  joined_->joiners_.push_back(*this);
  queued_ = true;
  return false;
}

bool scope::join_operation::withdraw() noexcept {
  const spin_guard hold(joined_->lock_);
  if (!std::exchange(queued_, false)) return false;
  joined_->joiners_.remove(*this);
  return true;
}

result<> scope::join_operation::finish() {
  if (closing_ || !in_body()) return outcome();
  joined_->lock_.lock();
  const bool failed = static_cast<bool>(joined_->errors_);
  joined_->lock_.unlock();
  if (failed || joined_->nested_.outer().cancelled()) return failure::cancellation();
  return {};
}

}  // namespace weft
