// The part of async_generator<T> that does not depend on T.
//
// Between items a generator belongs to no strand. next() enters its frame as one enters a task's,
// and a co_yield leaves it as a co_return would.
//
// Delegation makes a chain of frames, linked from the innermost (the leaf) to the outermost (the
// root). Only the leaf is ever entered, so depth costs nothing: a frame that delegates, or ends
// under another, leaves the strand and has that other enter in its place. The consumer looks only
// at the root. `root_` is right in the leaf, and is passed on with the lead.
//
// Closing follows PEP 380. The frames that were in the chain are closed one at a time, innermost
// first, and what one delegates to while it cleans up runs as usual. Its parent then gets the error
// of that close, or else generator_exit.
#pragma once

#include <coroutine>
#include <cstdint>
#include <utility>

#include <weft/core/generator/internal/receipt.h>
#include <weft/core/task/internal/promise.h>

namespace weft::detail {

class async_generator_frame : public strand_promise {
 public:
  async_generator_frame() = default;

  std::suspend_always final_suspend() noexcept;
  void unhandled_exception() noexcept;

  void offer(void* item) noexcept {
    if (root_->closing_ != nullptr) [[unlikely]]
      return refuse_item();
    root_->item_ = item;
    leave();
  }
  void resumed() {
    if (failed_) [[unlikely]]
      raise();
  }
  void issue_receipts(const receipt_issuer& issuer) noexcept { issuer_ = &issuer; }

 private:
  friend class async_generator_chain;

  // Of a whole chain, kept in its root. The last three mean that the root's body is over.
  enum class phase : std::uint8_t { fresh, paused, running, closing, ended, cancelled, absent };

  constexpr explicit async_generator_frame(phase fixed) noexcept : phase_(fixed) {}
  [[noreturn]] void raise();
  // Leaves the strand to `successor`, the new leaf.
  void pass_lead(async_generator_frame& successor) noexcept;
  // By the leaf: goes on with the parent of `lent`, which is this frame or one around it.
  void return_to_parent(async_generator_frame& lent) noexcept;
  // By a leaf that yields during a close: that fails the frame which is being closed.
  void refuse_item() noexcept;

  std::coroutine_handle<> handle_;
  async_generator_frame* root_ = this;
  async_generator_frame* parent_ = nullptr;
  // To be thrown in the body when it resumes; or, once it has ended, what it threw.
  failure failed_;
  const receipt_issuer* issuer_ = nullptr;

  // These mean something only in the root.
  async_generator_frame* leaf_ = this;  // also in a frame that its parent is about to reclaim
  async_generator_frame* closing_ = nullptr;
  strand* consumer_ = nullptr;
  void* item_ = nullptr;
  phase phase_ = phase::fresh;
};

// Owns a chain.
class async_generator_chain {
  using frame = async_generator_frame;
  using phase = frame::phase;

 public:
  async_generator_chain() = default;
  async_generator_chain(frame& only, std::coroutine_handle<> handle) noexcept : root_(&only) {
    only.handle_ = handle;
  }
  async_generator_chain(async_generator_chain&& other) noexcept
      : root_(std::exchange(other.root_, &absent)) {}
  async_generator_chain& operator=(async_generator_chain&& other) noexcept {
    async_generator_chain replaced(std::move(other));
    std::swap(root_, replaced.root_);
    return *this;
  }
  ~async_generator_chain() {
    if (present()) drop();
  }

  [[nodiscard]] bool present() const noexcept { return root_ != &absent; }
  [[nodiscard]] bool ended() const noexcept {
    return root_->phase_ == phase::ended || root_->phase_ == phase::cancelled;
  }

  // The two halves of next(), as an operation has them. finish_next() gives the item's address; if
  // that is null, take_failure() tells an error from the end.
  bool start_next(strand& self) {
    if (root_->phase_ > phase::paused) [[unlikely]] {
      check_readable();
      return true;
    }
    resume_on(self, phase::running);
    return false;
  }
  // The same, but it runs the body up to its first pause, which spares the caller its own if that
  // is a co_yield. Only for a task: see operation_awaiter.
  bool start_next_in_place(strand& self) {
    if (start_next(self)) [[unlikely]]
      return true;
    self.frame.resume();
    return root_->item_ != nullptr;
  }
  void* finish_next() noexcept {
    void* const item = root_->item_;
    if (item != nullptr) [[likely]]
      root_->phase_ = phase::paused;
    return item;
  }
  failure take_failure() noexcept;
  // While it is paused at an item.
  [[nodiscard]] const receipt& item_receipt() const {
    const receipt_issuer* const issuer = root_->leaf_->issuer_;
    return issuer != nullptr ? issuer->issue() : receipt::none;
  }

  // Has close() run the body even if it has not begun.
  void regard_as_begun() noexcept { root_->phase_ = phase::paused; }
  bool start_close(strand& self);
  failure finish_close() noexcept;

  // Hangs this chain under `parent`, which must suspend next, and lets it run. Gives the root,
  // which `parent` takes back with reclaim() when it is resumed; or null if there is nothing left
  // to run.
  frame* lend_to(frame& parent);
  static void reclaim(frame& parent, frame* lent);

 private:
  // Stand-ins for a root, which nothing writes to.
  static frame absent, closed;

  void resume_on(strand& self, phase purpose) noexcept {
    root_->phase_ = purpose;
    root_->item_ = nullptr;
    root_->consumer_ = &self;
    root_->leaf_->enter(self, root_->leaf_->handle_);
  }
  void check_readable() const;
  void check_idle() const;
  void drop() noexcept;
  static void destroy_frames(frame* leaf, const frame* kept) noexcept;

  frame* root_ = &absent;
};

}  // namespace weft::detail
