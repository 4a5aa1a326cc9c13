// The io_system of a simulation, which owns its world. A socket may outlive the run, so this lives
// until both the run has ended and the last handle is closed.
#pragma once

#include <concepts>
#include <memory>

#include <weft/io/driver/internal/io_system.h>
#include <weft/io/sim/internal/world.h>

namespace weft::detail::simulated {

class sim_system final : public io_system {
 public:
  struct run_ender {
    void operator()(sim_system* system) const noexcept;
  };
  using pointer = std::unique_ptr<sim_system, run_ender>;

  static pointer make(std::uint64_t seed, bool short_reads) {
    return pointer(new sim_system(seed, short_reads));
  }

  int open_socket(int family, int type) noexcept override;
  int bind(handle socket, const address& local) noexcept override;
  int listen(handle socket, int backlog) noexcept override;
  int connect(handle socket, const address& remote) noexcept override;
  int shutdown(handle socket, int how) noexcept override;
  int set_option(handle socket, int level, int name, const void* value,
                 unsigned size) noexcept override;
  int get_option(handle socket, int level, int name, int& value) noexcept override;
  int local_address(handle socket, address& local) noexcept override;
  int unacknowledged(handle socket) noexcept override;
  int unsent(handle socket) noexcept override;
  int time_since_input(handle socket) noexcept override;
  bool is_connected(handle socket) noexcept override;
  void close(handle any) noexcept override;

  int bind_path(handle socket, std::string_view path) noexcept override;
  int connect_path(handle socket, std::string_view path) noexcept override;
  int remove_path(const std::string& path) noexcept override;
  int open_socket_pair(std::array<handle, 2>& ends) noexcept override;
  int open_pipe(std::array<handle, 2>& ends) noexcept override;

  int open_signals(std::uint64_t mask) noexcept override;
  void stop_signals(handle subscription) noexcept override;

  task<std::vector<address>> look_up(std::string host, std::uint16_t port) override;
  int attempt(request& wanted) noexcept override;

  world state;

 private:
  sim_system(std::uint64_t seed, bool short_reads) : state(seed, short_reads) {}
  ~sim_system() = default;

  host_state& callers_host() noexcept;
  // Gives its handle.
  int hand_out(sim_socket& opened);
  // A call on a socket whose process is dead does nothing, and gives `if_severed`.
  template <std::derived_from<sim_socket> Socket = sim_socket, std::invocable<Socket&> Call>
  int use(handle socket, Call call, int if_severed = 0) noexcept;

  std::size_t handles_ = 0;
  bool ended_ = false;
};

// A host name in lower case, and without a final dot.
std::string canonical_name(std::string_view name);

}  // namespace weft::detail::simulated
