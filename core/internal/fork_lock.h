#pragma once

#include <pthread.h>

#include <mutex>

namespace weft::detail {

// From now on fork() takes this lock, so that the child does not find it held by a thread that it
// lacks. No other such lock may be taken under it.
template <std::mutex& Lock>
void hold_across_forks() noexcept {
  [[maybe_unused]] static const int registered =
      pthread_atfork([] { Lock.lock(); }, [] { Lock.unlock(); }, [] { Lock.unlock(); });
}

}  // namespace weft::detail
