#include <weft/io/process/internal/child_process.h>

#include <poll.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <system_error>
#include <thread>
#include <utility>

#include <weft/io/driver/internal/io_system.h>
#include <weft/io/fs/internal/file_type.h>
#include <weft/sched/executor/internal/scheduler.h>

namespace weft::detail {
namespace {

// P_PIDFD and PIDFD_SIGNAL_PROCESS_GROUP, which older C libraries lack.
constexpr auto by_pidfd = static_cast<idtype_t>(3);
constexpr unsigned to_process_group = 1U << 2U;

// A child inherits from the thread that starts it, so that thread is made by the caller's. An M's
// children share one, since only a pinned G may change what they would inherit.
WEFT_PER_THREAD std::shared_ptr<parked_thread> run_on_lasting_thread(
    const std::function<void()>& spawn) {
  WEFT_THIS_THREAD();
  const routine* const caller = current_routine();
  if (caller == nullptr || caller->is_pinned || caller->home->settings().single_thread)
    return std::make_shared<parked_thread>(spawn);
  static thread_local std::shared_ptr<parked_thread> of_this_thread;
  if (of_this_thread == nullptr)
    of_this_thread = std::make_shared<parked_thread>(spawn);
  else
    of_this_thread->run(spawn);
  return of_this_thread;
}

}  // namespace

child_process::child_process(const spawn_plan& plan)
    : label(plan.program), parent_(getpid()), own_group_(plan.settings.own_group) {
  start(plan);
  descriptor_ = static_cast<int>(syscall(SYS_pidfd_open, id_, 0));
  if (descriptor_ >= 0) {
    pidfd_ = endpoint_owner({kernel_system(), handle{descriptor_}, label, medium::pipe});
    return;
  }
  const int error = errno;
  if (error == ESRCH) reaped_by_another().raise();
  if (kill(id_, SIGSTOP) == 0) {
    mark_.kill_all(id_);
    while (waitpid(id_, nullptr, 0) < 0 && errno == EINTR) {
    }
  }
  io_failure("pidfd_open for", label, -error).raise();
}

// To the kernel, a child's parent is the thread that started it. One that asks to die with its
// parent (PR_SET_PDEATHSIG) is killed when that thread ends, and only the main one is sure to last.
void child_process::start(const spawn_plan& plan) {
  const auto spawn = [&] { id_ = plan.spawn(mark_); };
  try {
    if (gettid() == parent_)
      spawn();
    else
      parent_thread_ = run_on_lasting_thread(spawn);
  } catch (const std::system_error& no_thread) {
    id_ = -no_thread.code().value();
  }
  if (id_ < 0) plan.fail(-id_);
}

failure child_process::reaped_by_another() const {
  return io_failure("wait for", label + " (something else has reaped it)", -ECHILD);
}

int child_process::send_through_pidfd(int signal, unsigned flags) const noexcept {
  return syscall(SYS_pidfd_send_signal, descriptor_, signal, nullptr, flags) == 0 ? 0 : errno;
}

int child_process::send_to_child_or_group(int signal) const noexcept {
  int error = send_through_pidfd(signal, own_group_ ? to_process_group : 0);
  if (error == EINVAL && own_group_) {
    // Before Linux 6.9 a group can be signalled only by its id, which is ours while its leader is.
    error = send_through_pidfd(0, 0);
    if (error != ESRCH) error = kill(-id_, signal) == 0 ? 0 : errno;
  }
  return error == ESRCH ? 0 : error;
}

int child_process::send(int signal) noexcept {
  const std::lock_guard hold(lock_);
  if (reaped_) return 0;
  // Any other signal the child can pass on itself.
  if (signal == SIGKILL) mark_.kill_all(send_through_pidfd(SIGSTOP, 0) == 0 ? id_ : 0);
  return send_to_child_or_group(signal);
}

void child_process::dispose(const std::shared_ptr<child_process>& child) noexcept {
  if (child->parent_ != getpid()) return;
  // What a child has left running when it ended by itself is meant to stay, except in its group.
  const bool is_done = !child->own_group_ && reports(child->descriptor_, POLLIN);
  if (is_done || child->send(SIGKILL) == 0) {
    child->reap();
    return;
  }
  // One that has changed its user cannot be killed, and might never end.
  try {
    const all_signals_blocked inherited;
    std::thread([child] {
      pollfd ended{child->descriptor_, POLLIN, 0};
      while (poll(&ended, 1, -1) < 0 && errno == EINTR) {
      }
      child->reap();
    }).detach();
  } catch (const std::exception&) {
    // With no thread to be had, it will be a zombie until this process ends.
  }
}

std::optional<exit_status> child_process::reap() noexcept {
  const std::lock_guard hold(lock_);
  if (std::exchange(reaped_, true)) return status_;
  siginfo_t ended{};
  int outcome = 0;
  do {
    outcome = waitid(by_pidfd, static_cast<id_t>(descriptor_), &ended, WEXITED);
  } while (outcome < 0 && errno == EINTR);
  if (outcome == 0) {
    exit_status& status = status_.emplace();
    (ended.si_code == CLD_EXITED ? status.code : status.signal) = ended.si_status;
  }
  parent_thread_.reset();
  keeping_status_.reset();
  return status_;
}

}  // namespace weft::detail
