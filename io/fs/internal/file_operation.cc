#include <weft/io/fs/internal/file_operation.h>

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <optional>

#include <weft/io/driver/internal/io_poller.h>
#include <weft/sched/executor/blocking.h>
#include <weft/sched/executor/internal/scheduler.h>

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

// Gives nothing if the P's poller takes no files: only a G that is parked knows its P. The same if
// the ring gave the call back unmade, as it does at the limit on threads and on an eviction.
class ring_call final : public waiter, request {
 public:
  explicit ring_call(file_call& call) noexcept {
    what = action::file;
    data = &call;
  }

  bool start(strand& self) { return begin(self, strand::pause::arm); }

  result<std::optional<int>> finish() {
    if (outcome_ == -ECANCELED && !withdrawn_) outcome_.reset();
    if (was_cancelled() || outcome_ == -ECANCELED) return failure::cancellation();
    return result<std::optional<int>>(std::in_place, outcome_);
  }

 private:
  bool enlist() override { return false; }
  [[nodiscard]] const char* waits_for() const noexcept override { return "a file"; }

  void arm(machine& runner) noexcept override {
    processor& mine = runner.last_processor();
    auto* const poller = static_cast<io_poller*>(mine.io.get());
    if (poller == nullptr || !poller->takes_files()) {
      wake();
      return;
    }
    keeper_ = &mine;
    ticket_ = poller->add(*this, false);
  }

  bool withdraw() noexcept override {
    withdrawn_ = true;
    if (keeper_ != nullptr) keeper_->cancel_request(ticket_);
    return false;
  }

  bool complete(int outcome) noexcept override {
    outcome_ = outcome;
    wake();
    return false;
  }

  processor* keeper_ = nullptr;
  ticket ticket_ = 0;
  bool withdrawn_ = false;
  std::optional<int> outcome_;
};

}  // namespace

task<int> perform(file_call call) {
  if (!call.shares_position) {
    const std::optional<int> outcome = co_await ring_call(call);
    if (outcome) co_return *outcome;
  }
  co_return co_await blocking([&call] { return call_directly(call); });
}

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
