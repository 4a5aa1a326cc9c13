// shared_mutex: a lock for many readers or one writer.
//
//   const auto reading = co_await table_lock.lock_shared();
//   const auto writing = co_await table_lock.lock();
//
// Gs get it in the order in which they asked, so a waiting writer holds up later readers and
// neither side starves. A reader must therefore not lock it a second time. Both waits are arms of
// select().
//
// Cancellation, threads and lifetimes: as for mutex.
#pragma once

#include <cstdint>
#include <optional>

#include <weft/sched/sync/mutex.h>

namespace weft {

class shared_mutex {
 public:
  using guard = mutex::guard;

  detail::permit_operation<guard> lock() noexcept { return {shares_, all}; }
  detail::permit_operation<guard> lock_shared() noexcept { return {shares_, 1}; }
  [[nodiscard]] std::optional<guard> try_lock() { return detail::try_hold<guard>(shares_, all); }
  [[nodiscard]] std::optional<guard> try_lock_shared() {
    return detail::try_hold<guard>(shares_, 1);
  }

 private:
  static constexpr std::ptrdiff_t all = PTRDIFF_MAX;
  semaphore shares_{all};
};

}  // namespace weft
