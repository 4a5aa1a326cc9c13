// A child that has been started, which is signalled and reaped through a pidfd. So SIGCHLD stays
// the program's own; and if the program reaps the child itself, or ignores SIGCHLD, a process that
// gets the same id is never taken for it.
#pragma once

#include <sys/types.h>

#include <mutex>
#include <optional>
#include <string>

#include <weft/io/internal/endpoint.h>
#include <weft/io/subprocess.h>

namespace weft::detail {

class child_process {
 public:
  // Throws std::system_error if there is no pidfd to be had, and leaves no child then.
  child_process(pid_t id, std::string label, bool own_group);

  // Gives 0, also if the child has gone, or an errno.
  int send(int signal) noexcept;
  // Blocks until it has ended. Nothing if someone else reaped it.
  std::optional<exit_status> reap() noexcept;
  [[nodiscard]] failure reaped_by_another() const;
  // Readable once it has ended.
  [[nodiscard]] const endpoint_ref& pidfd() const noexcept { return pidfd_.ref; }

  const pid_t id;
  const pid_t parent;
  const std::string label;

 private:
  [[nodiscard]] int send_through_pidfd(int signal, unsigned flags) const noexcept;

  const bool own_group_;
  int descriptor_;
  endpoint_owner pidfd_;
  std::mutex lock_;
  bool reaped_ = false;
  std::optional<exit_status> status_;
};

}  // namespace weft::detail
