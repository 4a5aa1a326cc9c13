// What the runtime needs to know about its process: whether it forked, how many CPUs it may use,
// and what its threads are doing.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>

namespace weft::detail {

inline constexpr const char* forked_message =
    "weft: this runtime belongs to the parent process; after fork(), exec or start a new one";

// Tells whether the process is still the one that made this object.
class process_mark {
 public:
  process_mark() noexcept;
  [[nodiscard]] bool forked() const noexcept;

 private:
  std::uint32_t generation_;
};

// The CPUs in the affinity mask, or the tightest cgroup quota rounded up if that is lower. The
// files of /proc and /sys are looked for under `root`.
unsigned usable_cpus(unsigned in_affinity_mask, const std::string& root);
unsigned usable_cpus();

// Whether a thread of this process is running or waiting for a CPU, rather than blocked.
bool is_computing(pid_t thread) noexcept;

// Makes every running thread of the process execute a full fence. Check that the kernel allows it
// first.
bool can_fence_all_threads() noexcept;
bool fence_all_threads() noexcept;

// For states that no exception can leave.
[[noreturn]] void die(const char* why) noexcept;

}  // namespace weft::detail
