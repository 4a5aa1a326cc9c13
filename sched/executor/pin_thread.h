// pin_thread(): keeps the calling G on its thread, and every other G off it, while the guard lives.
// It is Go's LockOSThread, for libraries that keep state for each thread.
//
//   const auto pinned = weft::pin_thread();
//   make_context_current(window);
//   co_await weft::sleep(16ms);
//   draw(window);  // on the same thread
//
// The G's blocking() calls run on that thread too. The Gs that it starts, and the children of its
// when_all, do not. Each wait costs a switch of threads. Guards nest, and may be moved.
//
// Outside a G, and with options::single_thread, there is only the one thread, and it does nothing.
// Errors: std::system_error if options::max_threads would leave no thread for a P.
// Threads: no thread that runs Gs is started from a pinned one, so none inherits its state. Undo
// what you did to the thread before the guard goes: other Gs will run on it.
#pragma once

#include <memory>
#include <utility>

#include <weft/core/internal/platform.h>

namespace weft {

class [[nodiscard("the G is pinned only while this lives")]] thread_pin {
 public:
  thread_pin() = default;
  explicit thread_pin(std::shared_ptr<const void> token) noexcept : token_(std::move(token)) {}
  thread_pin(thread_pin&&) noexcept = default;
  thread_pin& operator=(thread_pin&&) noexcept = default;
  ~thread_pin() = default;

 private:
  std::shared_ptr<const void> token_;
};

WEFT_PER_THREAD thread_pin pin_thread();

}  // namespace weft
