// Helpers for tests that look at their own process, or change what it is allowed.
#pragma once

#include <doctest/doctest.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <string>
#include <system_error>
#include <thread>
#include <vector>

namespace weft::test {

// What each is open to, so that a failed comparison names the one that differs.
inline std::string open_descriptors() {
  std::string all;
  for (const auto& each : std::filesystem::directory_iterator("/proc/self/fd")) {
    std::error_code closed_meanwhile;
    all += std::filesystem::read_symlink(each, closed_meanwhile).string() + ";";
  }
  return all;
}

// Set for as long as it lives. No runtime may be alive when it comes or goes.
// NOLINTBEGIN(concurrency-mt-unsafe)
class environment_variable {
 public:
  environment_variable(const char* name, const char* value) : name_(name) {
    setenv(name, value, 1);
  }
  environment_variable(const environment_variable&) = delete;
  environment_variable& operator=(const environment_variable&) = delete;
  ~environment_variable() { unsetenv(name_); }

 private:
  const char* name_;
};
// NOLINTEND(concurrency-mt-unsafe)

// While it lives, permissions and the limit on threads bind the process, also if root runs it.
class without_root {
 public:
  without_root() {
    constexpr uid_t nobody = 65534;
    if (was_root_) REQUIRE(setresuid(nobody, nobody, 0) == 0);
  }
  without_root(const without_root&) = delete;
  without_root& operator=(const without_root&) = delete;
  ~without_root() {
    if (was_root_) CHECK(setresuid(0, 0, 0) == 0);
  }

 private:
  bool was_root_ = geteuid() == 0;
};

// Lowers one of the process's limits for as long as it lives.
class lowered_limit {
 public:
  lowered_limit(int resource, rlim_t most) : resource_(resource) {
    getrlimit(resource, &usual_);
    const rlimit lowered{most, usual_.rlim_max};
    REQUIRE(setrlimit(resource, &lowered) == 0);
  }
  lowered_limit(const lowered_limit&) = delete;
  lowered_limit& operator=(const lowered_limit&) = delete;
  ~lowered_limit() { setrlimit(resource_, &usual_); }

 private:
  int resource_;
  rlimit usual_{};
};

// How many of the pages that hold these addresses are in memory.
inline int count_resident(const std::vector<void*>& addresses) {
  const auto page_size = static_cast<std::uintptr_t>(sysconf(_SC_PAGESIZE));
  int resident = 0;
  for (void* each : addresses) {
    char* const page =
        static_cast<char*>(each) - reinterpret_cast<std::uintptr_t>(each) % page_size;
    unsigned char state = 0;
    if (mincore(page, 1, &state) == 0) resident += state & 1;
  }
  return resident;
}

// Runs `body` where a system call fails with `error`, as it then does on the threads that it
// starts.
inline void on_thread_denying(long call, int error, const std::function<void()>& body) {
  std::jthread([&] {
    std::array<sock_filter, 4> rules{
        {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
         BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, static_cast<unsigned>(call), 0, 1),
         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | static_cast<unsigned>(error)),
         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
    const sock_fprog filter{rules.size(), rules.data()};
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
    body();
  }).join();
}

}  // namespace weft::test
