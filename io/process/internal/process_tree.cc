#include <weft/io/process/internal/process_tree.h>

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <functional>
#include <new>
#include <random>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include <weft/io/driver/internal/settings_text.h>
#include <weft/sched/internal/parked_thread.h>

namespace weft::detail {
namespace {

// A mark is the id of the process that made it, above this many random bits.
constexpr unsigned random_bits = 40;

// 0 if it cannot be read.
rlim_t mark_of(pid_t process) noexcept {
  rlimit found{};
  prlimit(process, RLIMIT_LOCKS, nullptr, &found);
  return found.rlim_cur;
}

// 0 if it has gone.
pid_t parent_of(pid_t process) {
  const int file =
      open(("/proc/" + std::to_string(process) + "/stat").c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return 0;
  std::array<char, 128> text{};
  const ssize_t size = read(file, text.data(), text.size());
  close(file);
  // "id (name) state parent ...", where the name may hold anything.
  std::string_view line(text.data(), size > 0 ? static_cast<std::size_t>(size) : 0);
  const std::size_t name_end = line.rfind(')');
  if (name_end == std::string_view::npos || line.size() < name_end + 4) return 0;
  line.remove_prefix(name_end + 4);
  return static_cast<pid_t>(parse_number<unsigned>(line.substr(0, line.find(' '))).value_or(0));
}

// None if /proc is missing, or numbers them for another namespace.
std::vector<pid_t> all_processes() {
  std::vector<pid_t> found;
  std::error_code error;
  if (std::filesystem::read_symlink("/proc/self", error) != std::to_string(getpid())) return found;
  for (std::filesystem::directory_iterator each("/proc", error), end; each != end;
       each.increment(error))
    if (const auto id = parse_number<unsigned>(each->path().filename().native()))
      found.push_back(static_cast<pid_t>(*id));
  return found;
}

// One look at every process. Stops those of the tree that are not yet in `seen`, and adds them.
// False if it stopped none.
bool stop_more(rlim_t mark, std::unordered_set<pid_t>& seen) {
  std::vector<pid_t> members(seen.begin(), seen.end());
  std::unordered_multimap<pid_t, pid_t> children;
  bool stopped = false;
  const auto add = [&](pid_t process) {
    seen.insert(process);
    members.push_back(process);
    stopped |= kill(process, SIGSTOP) == 0;
  };
  for (const pid_t each : all_processes()) {
    if (seen.contains(each)) continue;
    const rlim_t its = mark_of(each);
    if (its == mark)
      add(each);
    else if (its >> random_bits != mark >> random_bits)  // else it belongs to another child of ours
      children.emplace(parent_of(each), each);
  }
  // A descendant has another mark if it runs children of its own with weft.
  while (!members.empty()) {
    const auto [first, last] = children.equal_range(members.back());
    members.pop_back();
    for (auto each = first; each != last; ++each) add(each->second);
  }
  return stopped;
}

// Enough to list /proc and read a file in it.
bool has_two_descriptors_to_spare() noexcept {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return false;
  for (const int end : ends) close(end);
  return true;
}

// Runs it on a thread whose table of descriptors is its own, and empty. That needs Linux 5.9.
void with_descriptors_to_spare(const std::function<void()>& search) {
  const parked_thread apart([&] {
    constexpr unsigned unshare_first = 1U << 1U;  // CLOSE_RANGE_UNSHARE
    syscall(SYS_close_range, 0U, ~0U, unshare_first);
    search();
  });
}

}  // namespace

tree_mark::tree_mark() : value_(static_cast<rlim_t>(getpid()) << random_bits) {
  std::random_device source;
  value_ |= std::uniform_int_distribution<rlim_t>(0, (rlim_t{1} << random_bits) - 1)(source);
}

void tree_mark::apply() const noexcept {
  rlimit limit{};
  getrlimit(RLIMIT_LOCKS, &limit);
  limit.rlim_cur = value_;
  setrlimit(RLIMIT_LOCKS, &limit);
}

// All are stopped before any is killed. So none forks out of sight, loses the parent by which it
// would be found, or goes on to its next command when its child dies.
void tree_mark::kill_all(pid_t root) const noexcept {
  std::unordered_set<pid_t> seen;
  const auto search = [&]() noexcept {
    try {
      if (root != 0) seen.insert(root);
      while (stop_more(value_, seen)) {
      }
    } catch (const std::bad_alloc&) {
      // Those that were found must not stay stopped.
    }
  };
  try {
    if (!has_two_descriptors_to_spare()) with_descriptors_to_spare(search);
  } catch (const std::exception&) {
    // With no thread either, the search below finds only the child.
  }
  search();
  for (const pid_t each : seen) kill(each, SIGKILL);
}

}  // namespace weft::detail
