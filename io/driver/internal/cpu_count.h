#pragma once

#include <string>

namespace weft::detail {

// The CPUs in the affinity mask, or the tightest cgroup quota rounded up if that is lower. The
// files of /proc and /sys are looked for under `root`.
unsigned usable_cpus(unsigned in_affinity_mask, const std::string& root);
unsigned usable_cpus();

}  // namespace weft::detail
