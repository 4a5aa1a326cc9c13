#include <weft/core/generator/internal/async_generator_frame.h>

#include <weft/core/generator/internal/generator_promise.h>

namespace weft::detail {

constinit async_generator_frame async_generator_chain::absent(phase::absent);
constinit async_generator_frame async_generator_chain::closed(phase::ended);

std::suspend_always async_generator_frame::final_suspend() noexcept {
  if (parent_ == nullptr) {
    phase_ = failed_.is_cancellation() ? phase::cancelled : phase::ended;
    leave();
    return {};
  }
  return_to_parent(*this);
  return {};
}

void async_generator_frame::unhandled_exception() noexcept {
  if (root_->closing_ != this || !handling_generator_exit()) failed_ = failure::current();
}

void async_generator_frame::return_to_parent(async_generator_frame& lent) noexcept {
  async_generator_frame& parent = *lent.parent_;
  if (root_->closing_ == &lent) {
    root_->closing_ = &parent;
    if (!lent.failed_) lent.failed_ = exit_failure();
  }
  parent.failed_ = std::move(lent.failed_);
  lent.leaf_ = this;
  pass_lead(parent);
}

void async_generator_frame::refuse_item() noexcept {
  async_generator_frame& closing = *root_->closing_;
  closing.failed_ = yield_while_closing("weft::async_generator");
  if (closing.parent_ == nullptr)
    leave();
  else
    return_to_parent(closing);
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
  root_->leaf_->failed_ = exit_failure();
  root_->closing_ = root_->leaf_;
  resume_on(self, phase::closing);
  return false;
}

failure async_generator_chain::finish_close() noexcept {
  if (!present()) return {};
  failure failed = take_failure();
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
  if (lent != nullptr) destroy_frames(lent->leaf_, &parent);
  parent.resumed();
}

void async_generator_chain::drop() noexcept {
  if (root_ == &closed) return;
  destroy_frames(std::exchange(root_, &closed)->leaf_, nullptr);
}

// Innermost first: a frame may refer to the locals of those around it.
void async_generator_chain::destroy_frames(frame* leaf, const frame* kept) noexcept {
  while (leaf != kept) destroy_frame(std::exchange(leaf, leaf->parent_)->handle_);
}

}  // namespace weft::detail
