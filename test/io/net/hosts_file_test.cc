// The C library's own resolver, in namespaces where the only name server is this test's.
#include <doctest/doctest.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>

#include <fstream>
#include <iostream>

#include <weft/io/net/resolve.h>
#include <weft/io/net/udp_socket.h>
#include <weft/sched/fiber/wait.h>
#include <weft/test/support/child_process.h>

namespace weft {
namespace {

bool leave_namespaces() {
  const uid_t user = getuid();
  const gid_t group = getgid();
  if (unshare(CLONE_NEWNS | CLONE_NEWNET) == 0) return true;
  if (unshare(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWNET) != 0) return false;
  std::ofstream("/proc/self/setgroups") << "deny";
  std::ofstream("/proc/self/uid_map") << "0 " << user << " 1";
  std::ofstream("/proc/self/gid_map") << "0 " << group << " 1";
  return true;
}

// Leaves the process with only a loopback interface, an empty /etc, and no way to nscd.
bool isolate() {
  ifreq up{.ifr_ifrn = {"lo"}};
  up.ifr_flags = IFF_UP;
  return leave_namespaces() && mount("none", "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0 &&
         mount("none", "/etc", "tmpfs", 0, nullptr) == 0 &&
         mount("none", "/var/run", "tmpfs", 0, nullptr) == 0 &&
         ioctl(socket(AF_INET, SOCK_DGRAM, 0), SIOCSIFFLAGS, &up) == 0;
}

TEST_CASE("a name that the hosts file has, in either family, never goes to DNS") {
  constexpr int not_allowed = 77;
  const test::child_outcome child = test::in_child_process([] {
    if (!isolate()) _exit(not_allowed);
    std::ofstream("/etc/nsswitch.conf") << "hosts: files dns\n";
    std::ofstream("/etc/hosts") << "127.0.0.4 four.test\n::1 six.test\n";
    std::ofstream("/etc/resolv.conf") << "nameserver 127.0.0.1\noptions timeout:1 attempts:1\n";
    const auto name_server = udp_socket::bind("127.0.0.1:53");
    for (const char* const name : {"four.test:1", "six.test:1"})
      for (const address& each : wait(resolve(name))) std::cerr << each << ' ';
    char query = 0;
    if (recv(name_server.native_handle(), &query, 1, MSG_DONTWAIT) >= 0) std::cerr << "a query";
  });
  if (child.exit_code == not_allowed) {
    MESSAGE("skipped: this user may make no namespaces");
    return;
  }
  CHECK(child.errors == "127.0.0.4:1 [::1]:1 ");
}

}  // namespace
}  // namespace weft
