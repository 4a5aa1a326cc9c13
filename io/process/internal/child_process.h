// A child that has been started, which is signalled and reaped through a pidfd. So SIGCHLD's
// handler stays the program's own; and if the program reaps the child itself, a process that gets
// the same id is never taken for it.
#pragma once

#include <sys/types.h>

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include <weft/io/driver/internal/endpoint.h>
#include <weft/io/process/internal/process_tree.h>
#include <weft/io/process/internal/spawn_plan.h>
#include <weft/sched/internal/parked_thread.h>
#include <weft/sched/internal/signals.h>

namespace weft::detail {

class child_process {
 public:
  // Starts it. If this throws, it leaves no child.
  explicit child_process(const spawn_plan& plan);

  // Gives 0, also if the child has gone, or an errno. SIGKILL also goes to its descendants.
  int send(int signal) noexcept;
  // Blocks until it has ended. Nothing if someone else reaped it.
  std::optional<exit_status> reap() noexcept;
  // For an owner that gives the child up: kills it if it is running, and has it reaped.
  static void dispose(const std::shared_ptr<child_process>& child) noexcept;

  [[nodiscard]] failure reaped_by_another() const;
  // Readable once it has ended.
  [[nodiscard]] const endpoint_ref& pidfd() const noexcept { return pidfd_.ref; }
  [[nodiscard]] pid_t id() const noexcept { return id_; }

  const std::string label;

 private:
  void start(const spawn_plan& plan);
  [[nodiscard]] int send_through_pidfd(int signal, unsigned flags) const noexcept;
  [[nodiscard]] int send_to_child_or_group(int signal) const noexcept;

  const pid_t parent_;
  const bool own_group_;
  const tree_mark mark_;
  pid_t id_ = 0;
  int descriptor_ = -1;
  endpoint_owner pidfd_;
  std::mutex lock_;
  bool reaped_ = false;
  std::optional<exit_status> status_;
  // These two last until the child is reaped.
  std::optional<child_statuses_kept> keeping_status_{std::in_place};
  std::shared_ptr<parked_thread> parent_thread_;
};

}  // namespace weft::detail
