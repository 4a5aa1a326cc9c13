// The part of generator<T> that does not depend on T.
//
// Delegation makes a chain of frames, linked from the innermost (the leaf) to the outermost. The
// generator holds the leaf and resumes it directly, so depth costs nothing. Frames never resume one
// another: one that delegates or ends only suspends, and the loop in run() picks the next.
//
// A suspended frame has an `item_` only if it is paused at a plain co_yield. So one test, before
// and after each resume, keeps everything unusual off the fast path: starting, ending, failing,
// delegating and misuse. That a chain is running is marked in the generator and not in a frame,
// where the compiler can leave the mark out if nothing else can reach the generator.
//
// Closing follows PEP 380. The frames of the chain are closed one at a time, innermost first, each
// as if it were a generator of its own, so what it delegates to while it cleans up runs as usual.
// Its parent then gets the error of that close, or else generator_exit.
#pragma once

#include <coroutine>
#include <cstdint>
#include <exception>
#include <memory>
#include <utility>

#include <weft/core/memory/internal/block_cache.h>
#include <weft/core/task/failure.h>

namespace weft::detail {

class generator_frame : public cached {
 public:
  generator_frame() = default;

  std::suspend_always final_suspend() noexcept {
    item_ = nullptr;
    phase_ = phase::ended;
    return {};
  }
  void unhandled_exception() noexcept;

  void offer(void* item) noexcept { item_ = item; }
  void raise_if_failed() {
    if (failed_) [[unlikely]]
      raise();
  }

 protected:
  // What send() passed, until the co_yield takes it.
  void* sent_ = nullptr;
  void mark_interruptible() noexcept { interruptible_ = true; }

 private:
  friend class generator_chain;

  // The last two are those of the stand-ins.
  enum class phase : std::uint8_t { fresh, begun, delegating, ended, absent, busy };

  constexpr explicit generator_frame(phase fixed) noexcept : phase_(fixed) {}
  [[noreturn]] void raise();
  void resume() const noexcept { handle_.resume(); }

  void* item_ = nullptr;
  std::coroutine_handle<> handle_;
  // To be thrown in the body when it resumes; or, once it has ended, what it threw.
  failure failed_;
  generator_frame* parent_ = nullptr;
  generator_frame* delegate_ = nullptr;  // the leaf to go on with, while `delegating`
  phase phase_ = phase::fresh;
  bool exited_ = false;         // `failed_` is a generator_exit
  bool interruptible_ = false;  // its co_yields can throw, although it may be one-way
};

// Owns a chain. The slow paths take and return the leaf by value, so that a generator which is a
// local can live in a register.
class generator_chain {
  using frame = generator_frame;
  using phase = frame::phase;

 public:
  generator_chain() = default;
  generator_chain(frame& only, std::coroutine_handle<> handle) noexcept : leaf_(&only) {
    only.handle_ = handle;
  }
  generator_chain(generator_chain&& other) noexcept : leaf_(std::exchange(other.leaf_, &absent)) {}
  generator_chain& operator=(generator_chain&& other) noexcept {
    generator_chain replaced(std::move(other));
    std::swap(leaf_, replaced.leaf_);
    return *this;
  }
  ~generator_chain() {
    if (leaf_ != &absent) drop(leaf_);
  }

  // The address of the next item, or null at the end.
  void* advance() {
    frame* const leaf = leaf_;
    if (leaf->item_ != nullptr) [[likely]] {
      leaf_ = &busy;
      leaf->resume();
      leaf_ = leaf;
      if (leaf->item_ != nullptr) [[likely]]
        return leaf->item_;
    } else {
      check_idle(leaf);
    }
    leaf_ = &busy;
    leaf_ = run(leaf);
    leaf_->raise_if_failed();
    return leaf_->item_;
  }

  void* send(void* value);
  void* throw_in(std::exception_ptr exception);
  void close(bool two_way);

  [[nodiscard]] bool present() const noexcept { return leaf_ != &absent; }
  [[nodiscard]] bool paused() const noexcept { return leaf_->item_ != nullptr; }
  [[nodiscard]] bool ended() const noexcept { return leaf_->phase_ == phase::ended; }
  // The outermost frame, if it has run to its end and is still there.
  [[nodiscard]] frame* ended_frame() const noexcept {
    return ended() && leaf_ != &closed ? leaf_ : nullptr;
  }

  // Hangs this chain under `parent`, which must suspend next. Gives the outermost frame, which
  // `parent` takes back with reclaim() when it is resumed.
  frame& lend_to(frame& parent);
  struct destroy_alone {
    void operator()(frame* lent) const noexcept { lent->handle_.destroy(); }
  };
  static std::unique_ptr<frame, destroy_alone> reclaim(frame& lent) noexcept { return {&lent, {}}; }

 private:
  // Stand-ins for a leaf, which nothing writes to.
  static frame absent, closed, busy;

  static void check_idle(const frame* leaf);
  // Goes on until a frame yields or the outermost ends, and gives that frame.
  static frame* run(frame* leaf) noexcept;
  // Takes a leaf from its parent and resumes it with its `failed_`, or else with generator_exit.
  // Gives what close() would throw. The frame is left to be destroyed, with none under it.
  static failure close_frame(frame& closing) noexcept;
  // Closes all but the outermost frame, and gives that, with any error in its `failed_`.
  static frame* close_delegates(frame* leaf) noexcept;
  static void drop(frame* leaf) noexcept;

  frame* leaf_ = &absent;
};

}  // namespace weft::detail
