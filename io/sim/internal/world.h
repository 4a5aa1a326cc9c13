// Everything that is simulated but the scheduler: the clock, the hosts, the links between them,
// and their sockets.
//
// One socket acts on another only through the timeline, or by noting that it has `changed`; the
// poller then tries the requests that wait on it again. Nothing is ordered by a pointer, so a run
// is the same in every process.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/io/sim/internal/dice.h>
#include <weft/io/sim/internal/host_state.h>
#include <weft/io/sim/internal/sim_socket.h>
#include <weft/io/sim/internal/timeline.h>
#include <weft/io/sim/network.h>

namespace weft::detail::simulated {

class world {
 public:
  world(std::uint64_t seed, bool short_reads);
  world(const world&) = delete;
  world& operator=(const world&) = delete;
  ~world();

  // That of the calling G or blocking call, or an error that names `caller`.
  static world& current(const char* caller);

  // --- Hosts ---

  host_state& add_host(std::string_view name);
  [[nodiscard]] residence* caller() const noexcept;
  // The host that has the address, as seen from `from`. Null if none has.
  host_state* route(host_state& from, const address& to) noexcept;
  // Ends the host's life, and takes its sockets from the network.
  void take_down(host_state& host, host_state::power how);

  void count_gs(int change) noexcept { most_gs = std::max(most_gs, gs_ += change); }

  // --- Links ---

  void set_link(const sim::link& quality) { usual_link_ = quality; }
  void set_link(const host_state& a, const host_state& b, const sim::link& quality);
  void set_partitioned(const host_state& a, const host_state& b, bool partitioned);
  void heal_all() noexcept;
  // After any change to who can reach whom.
  void tell_sockets();

  [[nodiscard]] bool can_reach(const host_state& from, const host_state& to) const noexcept;
  // When a piece of a stream that is sent now would arrive.
  time_point stream_arrival(const host_state& from, const host_state& to, std::size_t bytes);
  // The same for a datagram, which may arrive never, once or twice.
  std::vector<time_point> datagram_arrivals(const host_state& from, const host_state& to,
                                            std::size_t bytes);

  // --- Sockets ---

  template <std::derived_from<sim_socket> Socket>
  Socket& open(host_state& on, int family) {
    auto made = std::make_unique<Socket>(*this, on, ++last_number_, family);
    return static_cast<Socket&>(*(sockets[last_number_] = std::move(made)));
  }
  // Null if it is gone, or of another kind.
  template <std::derived_from<sim_socket> Socket = sim_socket>
  [[nodiscard]] Socket* find(int number) const noexcept {
    const auto found = sockets.find(number);
    return found != sockets.end() ? dynamic_cast<Socket*>(found->second.get()) : nullptr;
  }
  // Destroys it, if neither a handle nor the network has any more use for it.
  void collect(int number) noexcept;

  const std::uint64_t id;  // tells it from other runs
  const std::uint64_t seed;
  const bool short_reads;
  dice chance;
  timeline time;
  std::deque<host_state> hosts;
  host_state* visited = nullptr;  // where new Gs go, if not with their creator
  std::int64_t most_gs = 0;
  std::map<int, std::unique_ptr<sim_socket>> sockets;
  std::vector<int> changed;

 private:
  // One way.
  struct path {
    std::unique_ptr<sim::link> quality;
    bool partitioned = false;
    time_point busy_until;
    time_point last_datagram;
  };

  path& path_of(const host_state& from, const host_state& to) {
    return paths_[{from.index, to.index}];
  }
  [[nodiscard]] const sim::link& quality_of(const path& way) const noexcept {
    return way.quality != nullptr ? *way.quality : usual_link_;
  }
  time_point travel(path& way, std::size_t bytes) noexcept;

  sim::link usual_link_;
  std::map<std::pair<std::size_t, std::size_t>, path> paths_;
  std::int64_t gs_ = 0;
  // No number is used twice, and the kernel has none so high: a native_handle() harms nothing.
  int last_number_ = 1 << 30;
};

}  // namespace weft::detail::simulated
