#include <weft/io/fs/internal/file_operation.h>

#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <optional>

#include <weft/io/driver/internal/io_system.h>
#include <weft/sched/executor/internal/blocking_call.h>

namespace weft::detail {
namespace {

long make_call(const file_call& call) noexcept {
  using kind = file_call::kind;
  const bool in_place = call.offset == file_call::at_position;
  const auto offset = static_cast<off_t>(call.offset);
  switch (call.what) {
    case kind::open: return openat(call.target, call.path, call.flags, call.mode);
    case kind::read:
      return in_place ? read(call.target, call.data, call.size)
                      : pread(call.target, call.data, call.size, offset);
    case kind::write:
      return in_place ? write(call.target, call.data, call.size)
                      : pwrite(call.target, call.data, call.size, offset);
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

int call_directly(const file_call& call) noexcept {
  for (;;) {
    const long outcome = make_call(call);
    if (outcome >= 0) return static_cast<int>(outcome);
    if (errno != EINTR) return -errno;
  }
}

// Reads what is in the page cache, if that is soon done. Gives nothing if the call has to be made.
std::optional<int> read_cached(const file_call& call) noexcept {
  constexpr std::uint32_t most = 256 << 10U;
  // In a simulation, the time that a call takes must not depend on the cache.
  if (call.what != file_call::kind::read || call.size > most ||
      &current_system() != &kernel_system())
    return std::nullopt;
  const iovec whole{call.data, call.size};
  const ssize_t count =
      preadv2(call.target, &whole, 1, static_cast<off_t>(call.offset), RWF_NOWAIT);
  // Some kernels give 0 in place of EAGAIN.
  return count > 0 ? std::optional(static_cast<int>(count)) : std::nullopt;
}

class file_operation final : public blocking_call {
 public:
  explicit file_operation(const file_call& call) noexcept : call_(call) {}

  result<int> finish() {
    if (was_cancelled()) return failure::cancellation();
    return result<int>(std::in_place, *outcome_);
  }

 private:
  bool enlist() override { return (outcome_ = read_cached(call_)).has_value(); }
  void invoke() override { outcome_ = call_directly(call_); }
  void fail(failure /*error*/) noexcept override { outcome_ = -ENOMEM; }
  void request_stop() noexcept override {}
  [[nodiscard]] const char* waits_for() const noexcept override { return "a file"; }

  [[nodiscard]] call_history& history() const noexcept override {
    static constinit std::array<call_history, file_call::kinds> by_kind;
    static constinit call_history of_syncs(true);
    static constinit call_history of_large(true);
    if (call_.what == file_call::kind::sync || call_.what == file_call::kind::sync_data)
      return of_syncs;
    return call_.size > (1U << 20U) ? of_large : by_kind[static_cast<std::size_t>(call_.what)];
  }

  const file_call& call_;
  std::optional<int> outcome_;
};

}  // namespace

task<int> perform(file_call call) { co_return co_await file_operation(call); }

task<int> perform_on(endpoint_ref target, file_call call) {
  if (!target->pin()) co_return endpoint::is_closed;
  struct pin {
    ~pin() { on.unpin(); }
    endpoint& on;
  } const held{*target};
  call.target = static_cast<int>(target->pinned());
  co_return co_await perform(call);
}

}  // namespace weft::detail
