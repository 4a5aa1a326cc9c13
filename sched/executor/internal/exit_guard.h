// Lets users' code call exit() on a thread of a runtime.
//
// exit() destroys static objects on the calling thread, and one of them may be the runtime itself,
// which would then wait for the very G that is exiting. But it destroys the thread's thread_locals
// first, and that is how a guard hears of it. From then on the thread counts as a plain one, so
// that destructors may use weft as they do after main(). It leaves every runtime running that was
// there before, since the Gs of any may be waiting for this one.
#pragma once

namespace weft::detail {

class scheduler;

// Lives on the thread's stack for as long as the thread works for `home`.
class exit_guard {
 public:
  explicit exit_guard(scheduler& home) noexcept;
  exit_guard(const exit_guard&) = delete;
  exit_guard& operator=(const exit_guard&) = delete;
  ~exit_guard();

  // Whether this thread called exit() while it worked for a runtime.
  [[nodiscard]] static bool is_exiting() noexcept;
  // Whether it must therefore leave `home` running.
  [[nodiscard]] static bool leaves_running(const scheduler& home) noexcept;

 private:
  struct sentinel;

  scheduler& home_;
  exit_guard* outer_;
};

}  // namespace weft::detail
