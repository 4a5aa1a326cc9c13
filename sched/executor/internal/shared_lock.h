// A lock that all Ps share. None is held across another such lock, or across a system call but for
// the allocator's: the global queue and the throttle grow under theirs. Each counts its
// acquisitions for stats(). clang checks WEFT_GUARDED_BY under -Wthread-safety.
#pragma once

#include <weft/sched/executor/internal/counter.h>
#include <weft/sched/sync/spinlock.h>

#if defined(__clang__)
#define WEFT_LOCKING(...) __attribute__((__VA_ARGS__))
#else
#define WEFT_LOCKING(...)
#endif
#define WEFT_GUARDED_BY(lock) WEFT_LOCKING(guarded_by(lock))

namespace weft::detail {

struct WEFT_LOCKING(capability("lock")) shared_lock {
  spinlock plain;
  counter acquisitions;
};

class WEFT_LOCKING(scoped_lockable) shared_guard {
 public:
  explicit shared_guard(shared_lock& lock) noexcept WEFT_LOCKING(acquire_capability(lock))
      : hold_(lock.plain) {
    lock.acquisitions.add();
  }
  // NOLINTNEXTLINE(modernize-use-equals-default): it could then have no attribute.
  ~shared_guard() WEFT_LOCKING(release_capability()) {}

 private:
  spin_guard hold_;
};

}  // namespace weft::detail
