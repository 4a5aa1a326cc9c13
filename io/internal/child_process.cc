#include <weft/io/internal/child_process.h>

#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <utility>

#include <weft/io/internal/io_system.h>

namespace weft::detail {
namespace {

// P_PIDFD and PIDFD_SIGNAL_PROCESS_GROUP, which older C libraries lack.
constexpr auto by_pidfd = static_cast<idtype_t>(3);
constexpr unsigned to_process_group = 1U << 2U;

}  // namespace

child_process::child_process(pid_t id, std::string label, bool own_group)
    : id(id),
      parent(getpid()),
      label(std::move(label)),
      own_group_(own_group),
      descriptor_(static_cast<int>(syscall(SYS_pidfd_open, id, 0))) {
  if (descriptor_ >= 0) {
    pidfd_ = endpoint_owner({kernel_system(), handle{descriptor_}, this->label, medium::pipe});
    return;
  }
  const int error = errno;
  if (error == ESRCH) reaped_by_another().raise();
  if (kill(own_group ? -id : id, SIGKILL) == 0)
    while (waitpid(id, nullptr, 0) < 0 && errno == EINTR) {
    }
  io_failure("pidfd_open for", this->label, -error).raise();
}

failure child_process::reaped_by_another() const {
  return io_failure("wait for", label + " (is SIGCHLD ignored?)", -ECHILD);
}

int child_process::send_through_pidfd(int signal, unsigned flags) const noexcept {
  return syscall(SYS_pidfd_send_signal, descriptor_, signal, nullptr, flags) == 0 ? 0 : errno;
}

int child_process::send(int signal) noexcept {
  const std::lock_guard hold(lock_);
  if (reaped_) return 0;
  int error = send_through_pidfd(signal, own_group_ ? to_process_group : 0);
  if (error == EINVAL && own_group_) {
    // Before Linux 6.9 a group can be signalled only by its id, which is ours while its leader is.
    error = send_through_pidfd(0, 0);
    if (error != ESRCH) error = kill(-id, signal) == 0 ? 0 : errno;
  }
  return error == ESRCH ? 0 : error;
}

std::optional<exit_status> child_process::reap() noexcept {
  const std::lock_guard hold(lock_);
  if (std::exchange(reaped_, true)) return status_;
  siginfo_t ended{};
  while (waitid(by_pidfd, static_cast<id_t>(descriptor_), &ended, WEXITED) < 0)
    if (errno != EINTR) return status_;
  exit_status& status = status_.emplace();
  (ended.si_code == CLD_EXITED ? status.code : status.signal) = ended.si_status;
  return status_;
}

}  // namespace weft::detail
