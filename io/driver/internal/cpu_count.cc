#include <weft/io/driver/internal/cpu_count.h>

#include <sched.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <sstream>
#include <string>
#include <vector>

namespace weft::detail {
namespace {

constexpr unsigned unlimited = std::numeric_limits<unsigned>::max();

bool lists_cpu(const std::string& names) {
  return ("," + names + ",").find(",cpu,") != std::string::npos;
}

// This process's group in the v2 hierarchy, or in the v1 hierarchy of the cpu controller.
std::string own_group(const std::string& root, bool v2) {
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string id, controllers, path; std::getline(groups, id, ':') &&
                                          std::getline(groups, controllers, ':') &&
                                          std::getline(groups, path);) {
    if (v2 ? controllers.empty() : lists_cpu(controllers)) return path;
  }
  return {};
}

// No limit is written "max" in v2 and "-1" in v1.
unsigned quota_of(const std::string& folder, bool v2) {
  long long quota = 0;
  long long period = 0;
  if (v2) {
    std::ifstream(folder + "/cpu.max") >> quota >> period;
  } else {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return unlimited;
  return static_cast<unsigned>(std::min<long long>((quota + period - 1) / period, unlimited));
}

// A mount shows the hierarchy from `top` down, and every group above ours limits it too.
unsigned tightest_quota(const std::string& mount, const std::string& top, std::string group,
                        bool v2) {
  if (top != "/") group = (group + "/").starts_with(top + "/") ? group.substr(top.size()) : "";
  unsigned tightest = quota_of(mount, v2);
  for (; group.starts_with('/'); group.resize(group.rfind('/')))
    tightest = std::min(tightest, quota_of(mount + group, v2));
  return tightest;
}

}  // namespace

unsigned usable_cpus(unsigned in_affinity_mask, const std::string& root) {
  unsigned cpus = in_affinity_mask;
  std::ifstream mounts(root + "/proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    // id parent device top mount-point ... - type source options
    std::istringstream fields(line);
    std::string skipped, top, mount, type, options;
    fields >> skipped >> skipped >> skipped >> top >> mount;
    while (fields >> skipped && skipped != "-") {
    }
    fields >> type >> skipped >> options;
    const bool v2 = type == "cgroup2";
    if (v2 || (type == "cgroup" && lists_cpu(options)))
      cpus = std::min(cpus, tightest_quota(root + mount, top, own_group(root, v2), v2));
  }
  return std::max(cpus, 1U);
}

unsigned usable_cpus() {
  // Room for 8,192 CPUs, the most that a kernel can be built for.
  std::vector<cpu_set_t> mask(8);
  const std::size_t bytes = mask.size() * sizeof(cpu_set_t);
  const bool known = sched_getaffinity(0, bytes, mask.data()) == 0;
  return usable_cpus(known ? static_cast<unsigned>(CPU_COUNT_S(bytes, mask.data())) : 1, "");
}

}  // namespace weft::detail
