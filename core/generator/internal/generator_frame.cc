#include <weft/core/generator/internal/generator_frame.h>

#include <cstdio>
#include <cstdlib>
#include <stdexcept>

#include <weft/core/generator/internal/generator_promise.h>
#include <weft/core/task/internal/promise.h>

namespace weft::detail {
namespace {

bool is_generator_exit(const std::exception_ptr& exception) noexcept {
  try {
    std::rethrow_exception(exception);
  } catch (...) {
    return handling_generator_exit();
  }
}

}  // namespace

constinit generator_frame generator_chain::absent(phase::absent);
constinit generator_frame generator_chain::closed(phase::ended);
constinit generator_frame generator_chain::busy(phase::busy);

void generator_frame::unhandled_exception() noexcept {
  failed_ = failure::current();
  exited_ = handling_generator_exit();
}

void generator_frame::raise() { std::exchange(failed_, {}).raise(); }

void generator_chain::check_idle(const frame* leaf) {
  if (leaf == &absent) throw_misuse("weft::generator: used after it was moved from");
  if (leaf == &busy) throw_misuse("weft::generator: resumed while it is running");
}

generator_frame* generator_chain::run(frame* leaf) noexcept {
  // A frame that is paused gets resumed when it is first come to, and ends the loop after that.
  do {
    if (leaf->phase_ == phase::delegating) {
      leaf = leaf->delegate_;
    } else if (leaf->phase_ == phase::ended) {
      frame* const parent = leaf->parent_;
      if (parent == nullptr) break;
      leaf->parent_ = nullptr;
      parent->failed_ = std::move(leaf->failed_);
      leaf = parent;
      leaf->phase_ = phase::begun;
    }
    if (leaf->phase_ == phase::ended) continue;
    leaf->phase_ = phase::begun;
    leaf->resume();
  } while (leaf->item_ == nullptr);
  return leaf;
}

void* generator_chain::send(void* value) {
  check_idle(leaf_);
  if (leaf_->phase_ == phase::fresh)
    throw_misuse("weft::generator: send() before the first next(): no co_yield can take the value");
  if (!ended()) leaf_->sent_ = value;
  return advance();
}

void* generator_chain::throw_in(std::exception_ptr exception) {
  check_idle(leaf_);
  if (!exception) throw_misuse("weft::generator: throw_in() was given no exception");
  if (leaf_->item_ == nullptr) {
    if (!ended()) close(false);
    std::rethrow_exception(exception);
  }
  if (leaf_->parent_ != nullptr && is_generator_exit(exception)) {
    frame* const outermost = close_delegates(std::exchange(leaf_, &busy));
    if (!outermost->failed_) outermost->failed_ = failure(std::move(exception));
    leaf_ = outermost;
  } else {
    leaf_->failed_ = failure(std::move(exception));
  }
  return advance();
}

failure generator_chain::close_frame(frame& closing) noexcept {
  if (!closing.failed_) closing.failed_ = exit_failure();
  closing.parent_ = nullptr;
  frame* leaf = run(&closing);
  if (leaf->item_ == nullptr) return closing.exited_ ? failure() : std::move(closing.failed_);
  while (leaf != &closing) destroy_frame(std::exchange(leaf, leaf->parent_)->handle_);
  return yield_while_closing("weft::generator");
}

generator_frame* generator_chain::close_delegates(frame* leaf) noexcept {
  while (frame* const parent = leaf->parent_) {
    parent->failed_ = close_frame(*leaf);
    parent->phase_ = phase::begun;
    leaf = parent;
  }
  return leaf;
}

void generator_chain::close(bool two_way) {
  if (!present()) return;
  check_idle(leaf_);
  frame* leaf = std::exchange(leaf_, &busy);
  failure failed;
  if (leaf->item_ != nullptr && (two_way || leaf->interruptible_)) {
    if (two_way) leaf = close_delegates(leaf);
    frame* const parent = leaf->parent_;
    failed = close_frame(*leaf);
    leaf->parent_ = parent;
  }
  drop(leaf);
  leaf_ = &closed;
  if (failed) failed.raise();
}

generator_frame& generator_chain::lend_to(frame& parent) {
  check_idle(leaf_);
  if (leaf_ == &closed) throw_misuse("weft::yield_from: the generator was closed");
  frame* outermost = leaf_;
  while (outermost->parent_ != nullptr) outermost = outermost->parent_;
  outermost->parent_ = &parent;
  parent.delegate_ = std::exchange(leaf_, &absent);
  parent.item_ = nullptr;
  parent.phase_ = phase::delegating;
  return *outermost;
}

void generator_chain::drop(frame* leaf) noexcept {
  if (leaf == &closed) return;
  if (leaf == &busy) {
    std::fputs("weft::generator: destroyed while it is running\n", stderr);
    std::abort();
  }
  // Innermost first: a frame may refer to the locals of those around it.
  while (leaf != nullptr) destroy_frame(std::exchange(leaf, leaf->parent_)->handle_);
}

}  // namespace weft::detail
