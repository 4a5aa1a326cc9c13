// Finding and killing all that a child has started.
//
// A process group would do that, but a child in a group of its own gets no Ctrl-C and cannot read
// the terminal. Parent ids alone miss whatever has outlived its parent. So each child bears a mark:
// its value of RLIMIT_LOCKS, which Linux has not enforced since 2.4. A limit is inherited through
// fork, exec, setsid and a change of environment, and one call reads another process's.
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

namespace weft::detail {

class tree_mark {
 public:
  // One that no other tree has.
  tree_mark();

  // Marks the calling process. It is safe between vfork and exec. Under a hard limit that is too
  // low it does nothing, and descendants are found by their parents alone.
  void apply() const noexcept;

  // Sends SIGKILL to every process that bears the mark, and to the descendants of those and of
  // `root`, which is a stopped child, or 0. It passes over those that it may not signal.
  void kill_all(pid_t root) const noexcept;

 private:
  rlim_t value_;
};

}  // namespace weft::detail
