// How a runtime is set up: options, the environment, and what the kernel refuses.
#include <doctest/doctest.h>
#include <sched.h>
#include <sys/syscall.h>

#include <filesystem>
#include <fstream>

#include <weft/io/driver/internal/cpu_count.h>
#include <weft/sched/fiber/as_fiber.h>
#include <weft/sched/fiber/wait.h>
#include <weft/test/support/io.h>
#include <weft/test/support/process.h>
#include <weft/test/support/runtime.h>
#include <weft/test/support/tcp.h>

namespace {

using namespace std::chrono_literals;
using namespace weft;
using namespace weft::test;
using doctest::Contains;

TEST_CASE("options win over the environment, which wins over the machine") {
  const environment_variable procs("WEFT_PROCS", "5");
  const environment_variable io("WEFT_IO", "epoll");
  CHECK(runtime().procs() == 5);
  CHECK(runtime().poller_name() == "epoll");
  CHECK(runtime({.procs = 3}).procs() == 3);
  CHECK(runtime({.io = io_kind::uring}).poller_name() == "uring");
}

TEST_CASE("the affinity mask limits the number of Ps") {
  std::jthread([] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    REQUIRE(sched_setaffinity(0, sizeof one, &one) == 0);
    CHECK(runtime().procs() == 1);
  }).join();
}

TEST_CASE("a setting that makes no sense is an error that names it") {
  for (const char* const value : {"0", "-1", "two", "2x", "1025", "99999999999"}) {
    const environment_variable procs("WEFT_PROCS", value);
    CHECK_THROWS_WITH_AS(runtime(), Contains("WEFT_PROCS"), std::invalid_argument);
  }
  CHECK_THROWS_WITH(runtime({.procs = 2000}), Contains("procs"));
  CHECK_THROWS_WITH(runtime({.procs = 2, .single_thread = true}), Contains("single_thread"));
  CHECK_THROWS_WITH(runtime({.procs = 2, .max_threads = 1}), Contains("max_threads"));
  CHECK_THROWS_WITH(runtime({.stall_limit = 0s}), Contains("stall_limit"));
  CHECK_THROWS_WITH(runtime({.ring_entries = 0}), Contains("ring_entries"));
  const environment_variable io("WEFT_IO", "kqueue");
  CHECK_THROWS_WITH_AS(runtime(), Contains("WEFT_IO"), std::invalid_argument);
}

TEST_CASE("where io_uring is refused everything works on epoll, and asking for it says why") {
  struct refusal {
    long call;
    int error;
    const char* cause;
  };
  for (const refusal& each : {refusal{SYS_io_uring_setup, EPERM, "seccomp"},
                              refusal{SYS_io_uring_enter, EPERM, "seccomp"},
                              refusal{SYS_io_uring_setup, ENOSYS, "missing"},
                              refusal{SYS_io_uring_setup, EINVAL, "too old"},
                              refusal{SYS_io_uring_setup, ENOMEM, "RLIMIT_MEMLOCK"}}) {
    on_thread_denying(each.call, each.error, [&] {
      runtime fallen_back;
      CHECK(fallen_back.poller_name() == "epoll");
      CHECK(fallen_back.run(round_trip) == "hello");
      CHECK_THROWS_WITH_AS(runtime({.io = io_kind::uring}), Contains(each.cause),
                           std::system_error);
    });
  }
  CHECK(run([] { return poller_name(); }) == "uring");
}

TEST_CASE("a plain thread's wait names its poller") {
  CHECK(wait(as_fiber([] { return poller_name(); })) == "epoll");
}

TEST_CASE("the number of Ps follows the tightest cgroup quota, or the affinity mask") {
  namespace fs = std::filesystem;
  const scratch_directory scratch;
  const fs::path root = scratch.path();
  const auto write = [&](const std::string& path, const std::string& text) {
    fs::create_directories((root / path).parent_path());
    std::ofstream(root / path) << text;
  };
  const auto cpus = [&](unsigned mask = 64) { return weft::detail::usable_cpus(mask, root); };
  CHECK(cpus() == 64);

  write("proc/self/mountinfo", "30 25 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw\n");
  write("proc/self/cgroup", "0::/pod/box\n");
  write("cg/pod/box/cpu.max", "max 100000\n");
  CHECK(cpus() == 64);
  write("cg/pod/cpu.max", "200000 100000\n");
  CHECK(cpus() == 2);
  CHECK(cpus(1) == 1);
  write("cg/pod/box/cpu.max", "10000 100000\n");
  CHECK(cpus() == 1);

  // Version 1, in a container that sees its own part of the hierarchy.
  write("proc/self/mountinfo",
        "31 25 0:27 /docker/a /set rw - cgroup cgroup rw,cpuset\n"
        "32 25 0:28 /docker/a /v1 rw - cgroup cgroup rw,cpu,cpuacct\n");
  write("proc/self/cgroup", "3:cpuset:/other\n2:cpu,cpuacct:/docker/a/inner\n");
  write("v1/cpu.cfs_quota_us", "-1\n");
  write("v1/cpu.cfs_period_us", "100000\n");
  CHECK(cpus() == 64);
  write("v1/inner/cpu.cfs_quota_us", "150000\n");
  write("v1/inner/cpu.cfs_period_us", "100000\n");
  CHECK(cpus() == 2);
}

}  // namespace
