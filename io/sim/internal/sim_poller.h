// The poller of a simulation. It tries each request, and again whenever its socket has changed.
//
// A request may also be for one of the kernel's handles, such as a subprocess's pipe. That is tried
// again when the kernel says that it is ready, which is asked only once every G waits.
#pragma once

#include <chrono>
#include <map>
#include <vector>

#include <weft/io/driver/internal/io_poller.h>
#include <weft/io/sim/internal/sim_system.h>

namespace weft::detail::simulated {

class simulation;

class sim_poller final : public io_poller {
 public:
  sim_poller(simulation& owner, sim_system& system) noexcept : owner_(owner), system_(system) {}

  void poll(thread_io& self) noexcept override;
  void sleep(thread_io& self, time_point until) noexcept override;
  [[nodiscard]] bool has_work() const noexcept override;

  [[nodiscard]] bool waits_for_kernel() const noexcept { return !real_.empty(); }
  // Sleeps, in real time, until one of the kernel's handles is ready. False if none was in time.
  bool wait_for_kernel(std::chrono::nanoseconds timeout) noexcept;

 private:
  void abort(index at) noexcept override;
  void try_request(index at) noexcept;

  simulation& owner_;
  sim_system& system_;
  std::multimap<int, index> waiting_;  // by socket
  std::vector<index> real_;
};

}  // namespace weft::detail::simulated
