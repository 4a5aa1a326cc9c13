#include <weft/sched/fiber/wait.h>

#include <cerrno>

#include <weft/sched/channel/internal/selection.h>
#include <weft/sched/executor/internal/scheduler.h>

namespace weft::detail {
namespace {

// Kept between waits, for a thread that feeds a channel. Null once the thread has begun to exit.
scheduler_pointer* kept_scheduler() noexcept {
  static constinit thread_local bool gone = false;
  struct keeper {
    ~keeper() { gone = true; }
    scheduler_pointer kept;
  };
  if (gone) return nullptr;
  static thread_local keeper of_this_thread;
  return &of_this_thread.kept;
}

}  // namespace

bool poll_alone(select_arm& arm) { return selection::poll_alone(arm); }

thread_scheduler::thread_scheduler() : errno_before_(errno) {
  WEFT_THIS_THREAD();
  if (current_routine() != nullptr)
    throw_misuse("weft::wait: a task cannot wait(), which would block its thread; use co_await");
  if (scheduler_pointer* const kept = kept_scheduler()) borrowed_ = std::move(*kept);
  if (borrowed_ == nullptr || borrowed_->forked())
    borrowed_.reset(
        new scheduler({.procs = 1, .single_thread = true}, std::make_unique<backend>()));
}

thread_scheduler::~thread_scheduler() {
  WEFT_THIS_THREAD();
  scheduler_pointer* const kept = kept_scheduler();
  if (kept != nullptr && borrowed_->is_fresh()) *kept = std::move(borrowed_);
  borrowed_.reset();
  errno = errno_before_;
}

}  // namespace weft::detail
