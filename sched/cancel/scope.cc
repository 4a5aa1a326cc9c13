#include <weft/sched/cancel/scope.h>

#include <system_error>

#include <weft/sched/executor/internal/scheduler.h>

namespace weft {

void scope::open() {
  (void)detail::scheduler::current("with_scope");  // throws after a fork
  detail::routine& self = *detail::current_routine();
  nested_.enter(self, false);
  children_ = {self.home, &nested_, this};
}

void scope::child_started() {
  {
    const spin_guard hold(lock_);
    if (!closing_ || alive_ != 0) [[likely]] {
      ++alive_;
      return;
    }
  }
  detail::throw_misuse("weft::scope: its body and children have ended, and it starts no more Gs");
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
  if (--alive_ == 0) joiners_.claim_all(released);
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
  // From the innermost node, so that a body under a timeout finds its scope at once, at any depth.
  if (detail::routine::of(self).scope->is_in_child_of(joined_->nested_))
    detail::throw_misuse("weft::scope::join: a child of the scope would wait for itself");
  return waiter::start(self);
}

bool scope::join_operation::enlist() {
  const spin_guard hold(joined_->lock_);
  if (closing_) joined_->closing_ = true;
  if (joined_->alive_ == 0) return claim();
  joined_->joiners_.push(*this);
  return false;
}

// For a G outside the scope, the scope may have gone by now.
bool scope::join_operation::withdraw() noexcept {
  return wait_queue::withdraw(*this, &joined_->joiners_, &joined_->lock_);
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
