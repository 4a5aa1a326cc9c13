#include <weft/core/internal/async_generator_frame.h>

#include <exception>
#include <stdexcept>

#include <weft/core/internal/generator_promise.h>

namespace weft::detail {

constinit async_generator_frame async_generator_chain::absent(phase::absent);
constinit async_generator_frame async_generator_chain::closed(phase::ended);

std::suspend_always async_generator_frame::final_suspend() noexcept {
  if (parent_ == nullptr) {
    phase_ = failed_.is_cancellation() ? phase::cancelled : phase::ended;
    leave();
    return {};
  }
  if (root_->phase_ == phase::closing && !failed_)
    failed_ = failure(std::make_exception_ptr(generator_exit{}));
  parent_->failed_ = std::move(failed_);
  pass_lead(*parent_);
  return {};
}

void async_generator_frame::unhandled_exception() noexcept {
  if (root_->phase_ != phase::closing || !handling_generator_exit()) failed_ = failure::current();
}

void async_generator_frame::raise() { std::exchange(failed_, {}).raise(); }

void async_generator_frame::pass_lead(async_generator_frame& successor) noexcept {
  successor.root_ = root_;
  root_->leaf_ = &successor;
  leave();
  successor.enter(*root_->consumer_, successor.handle_);
}

void async_generator_chain::check_idle() const {
  if (root_->phase_ == phase::running || root_->phase_ == phase::closing)
    throw_misuse("weft::async_generator: resumed while it is running");
}

void async_generator_chain::check_readable() const {
  check_idle();
  if (!present()) throw_misuse("weft::async_generator: used after it was moved from");
  if (root_->phase_ == phase::cancelled)
    throw_misuse("weft::async_generator: read after a next() that was cancelled or timed out");
}

failure async_generator_chain::take_failure() noexcept {
  return root_->failed_ ? std::move(root_->failed_) : failure();
}

bool async_generator_chain::start_close(strand& self) {
  check_idle();
  if (root_->phase_ != phase::paused) return true;
  root_->leaf_->failed_ = failure(std::make_exception_ptr(generator_exit{}));
  resume_on(self, phase::closing);
  return false;
}

failure async_generator_chain::finish_close() noexcept {
  if (!present()) return {};
  failure failed = take_failure();
  if (root_->item_ != nullptr)
    failed = failure(std::make_exception_ptr(
        std::logic_error("weft::async_generator: it yielded while it was being closed")));
  drop();
  return failed;
}

async_generator_frame* async_generator_chain::lend_to(frame& parent) {
  check_readable();
  if (ended()) return nullptr;
  root_->parent_ = &parent;
  parent.pass_lead(*root_->leaf_);
  return std::exchange(root_, &absent);
}

void async_generator_chain::reclaim(frame& parent, frame* lent) {
  if (lent != nullptr) destroy_frame(lent->handle_);
  parent.resumed();
}

void async_generator_chain::drop() noexcept {
  if (root_ == &closed) return;
  // Innermost first: a frame may refer to the locals of those around it.
  for (frame* each = std::exchange(root_, &closed)->leaf_; each != nullptr;)
    destroy_frame(std::exchange(each, each->parent_)->handle_);
}

}  // namespace weft::detail
