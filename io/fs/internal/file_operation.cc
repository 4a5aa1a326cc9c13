#include <weft/io/fs/internal/file_operation.h>

#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>

#include <weft/io/driver/internal/io_system.h>
#include <weft/sched/executor/internal/scheduler.h>

namespace weft::detail {
namespace {

long make_call(const file_call& call) noexcept {
  using kind = file_call::kind;
  const bool in_place = call.offset == file_call::at_position;
  const auto offset = static_cast<off_t>(call.offset);
  const std::size_t size = std::min<std::size_t>(call.size, 1U << 30U);
  switch (call.what) {
    case kind::open: return openat(call.target, call.path, call.flags, call.mode);
    case kind::read:
      return in_place ? read(call.target, call.data, size)
                      : pread(call.target, call.data, size, offset);
    case kind::write:
      return in_place ? write(call.target, call.data, size)
                      : pwrite(call.target, call.data, size, offset);
    case kind::sync: return fsync(call.target);
    case kind::sync_data: return fdatasync(call.target);
    case kind::stat:
      return statx(call.target, call.path, call.flags, STATX_BASIC_STATS,
                   static_cast<struct statx*>(call.data));
    case kind::rename: return renameat(call.target, call.path, call.target, call.new_path);
    case kind::remove: return unlinkat(call.target, call.path, call.flags);
  }
  errno = EINVAL;
  return -1;
}

}  // namespace

result<int> file_operation::finish() const noexcept {
  if (was_cancelled()) return failure::cancellation();
  return result<int>(std::in_place, outcome_);
}

bool file_operation::advance(std::size_t count) noexcept {
  moved_ += count;
  call_.data = static_cast<char*>(call_.data) + count;
  call_.size -= count;
  if (call_.offset != file_call::at_position) call_.offset += count;
  return !call_.whole || call_.size == 0 || count == 0;
}

// Reads what is in the page cache, if that is soon done.
bool file_operation::enlist() {
  constexpr std::size_t most = 256 << 10U;
  if (call_.what != file_call::kind::read || call_.size > most || !call_.may_be_cached)
    return false;
  // In a simulation, the time that a call takes must not depend on the cache. The first test is
  // much the cheaper.
  if (self().home->settings().single_thread && &current_system() != &kernel_system()) return false;
  const iovec whole{call_.data, call_.size};
  const ssize_t count =
      preadv2(call_.target, &whole, 1, static_cast<off_t>(call_.offset), RWF_NOWAIT);
  // Some kernels give 0 in place of EAGAIN.
  return count > 0 && advance(static_cast<std::size_t>(count));
}

void file_operation::invoke() noexcept {
  const bool moves_bytes =
      call_.what == file_call::kind::read || call_.what == file_call::kind::write;
  for (;;) {
    const long outcome = make_call(call_);
    if (outcome < 0 && errno == EINTR) continue;
    if (outcome < 0 || !moves_bytes) {
      outcome_ = outcome < 0 ? -errno : static_cast<int>(outcome);
      return;
    }
    if (advance(static_cast<std::size_t>(outcome))) return;
  }
}

void file_operation::fail(failure /*error*/) noexcept { outcome_ = -ENOMEM; }

call_history& file_operation::history() const noexcept {
  static constinit std::array<call_history, file_call::kinds> by_kind;
  static constinit call_history of_syncs(true);
  static constinit call_history of_large(true);
  if (call_.what == file_call::kind::sync || call_.what == file_call::kind::sync_data)
    return of_syncs;
  return moved_ + call_.size > (1U << 20U) ? of_large
                                           : by_kind[static_cast<std::size_t>(call_.what)];
}

}  // namespace weft::detail
