// Only send() has MSG_NOSIGNAL, and what the process does with SIGPIPE is not ours to change. So
// for any other write the thread blocks that signal, and takes the one that the call raised.
#pragma once

#include <cerrno>
#include <csignal>
#include <cstddef>
#include <ctime>

namespace weft::detail {

class sigpipe_guard {
 public:
  sigpipe_guard() noexcept {
    sigemptyset(&broken_pipe_);
    sigaddset(&broken_pipe_, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe_, &before_);
  }
  sigpipe_guard(const sigpipe_guard&) = delete;
  sigpipe_guard& operator=(const sigpipe_guard&) = delete;
  ~sigpipe_guard() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

  // Takes the count or the negated errno of a write of `asked` bytes.
  void note(long outcome, std::size_t asked) noexcept {
    // A reader that leaves in the middle of a write raises it too, and the count is short.
    if (outcome < 0 ? outcome != -EPIPE : static_cast<std::size_t>(outcome) >= asked) return;
    const timespec at_once{};
    while (sigtimedwait(&broken_pipe_, nullptr, &at_once) < 0 && errno == EINTR) {
    }
  }

 private:
  sigset_t broken_pipe_{};
  sigset_t before_{};
};

}  // namespace weft::detail
