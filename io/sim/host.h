// A simulated machine, with a name, addresses, ports and signals of its own. A G is on the host of
// the G that started it, and a run begins on the host "main".
//
// A `host` is a handle: copies mean the same machine. Using one outside the run that made it throws
// std::logic_error.
// Threads: only that of the run. No call here waits.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <source_location>
#include <string>
#include <string_view>
#include <utility>

#include <weft/core/task/task.h>
#include <weft/io/net/address.h>
#include <weft/sched/executor/go.h>

namespace weft::detail::simulated {
struct host_access;
}  // namespace weft::detail::simulated

namespace weft::sim {

class host {
 public:
  [[nodiscard]] std::string name() const;
  // Its addresses, in 10.0.0.0/16 and fd00::/64. Its name resolves to both.
  [[nodiscard]] address v4(std::uint16_t port) const;
  [[nodiscard]] address v6(std::uint16_t port) const;
  // Makes another name resolve to it. Several hosts may share one.
  void add_name(std::string_view alias) const;

  // As weft::go and weft::go_fiber, on this host. They throw std::logic_error while it is down.
  template <detail::startable F>
  auto go(F&& function, std::source_location from = std::source_location::current()) const {
    const visit here(*this);
    return weft::go(std::forward<F>(function), from);
  }
  template <detail::startable F>
  auto go_fiber(F&& function, std::source_location from = std::source_location::current()) const {
    const visit here(*this);
    return weft::go_fiber(std::forward<F>(function), from);
  }

  // The machine loses power. Its peers hear nothing: what they send waits, and meets a reset after
  // restart(). Its Gs are cancelled, and cut off from the network while their destructors run.
  // Nothing happens if it is down. The host "main" throws std::logic_error.
  void crash() const;
  // The same, but only the process dies: its connections are closed, and new ones refused.
  void kill() const;
  // Runs its main function again, once the last of its old Gs has ended. If it is up, it crashes
  // first.
  void restart() const;
  [[nodiscard]] bool is_up() const;

  // One that nothing on the host waits for has its default effect, which for most is kill(). A
  // signal that would stop a process, or a number that is none, throws std::invalid_argument.
  void signal(int number) const;

  friend bool operator==(const host&, const host&) = default;

 private:
  friend detail::simulated::host_access;

  // While it exists, new Gs are on the host.
  class visit {
   public:
    explicit visit(const host& visited);
    visit(const visit&) = delete;
    visit& operator=(const visit&) = delete;
    ~visit();
  };

  host(std::uint64_t run, std::size_t index) noexcept : run_(run), index_(index) {}

  std::uint64_t run_;
  std::size_t index_;
};

// Adds a host, and starts `main` on it, now and at each restart(). An error that leaves `main`
// fails the run. What it refers to must outlive the run's last G, as for go(). A name that is taken
// or is no host name throws std::invalid_argument.
host add_host(std::string_view name, std::function<task<>()> main = {},
              std::source_location from = std::source_location::current());

// That of the calling G.
host this_host();

}  // namespace weft::sim
