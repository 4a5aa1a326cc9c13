#include <weft/io/sim/network.h>

#include <fmt/format.h>

#include <cerrno>
#include <stdexcept>

#include <weft/io/sim/internal/host_access.h>
#include <weft/io/sim/internal/stream_socket.h>

namespace weft::sim {
namespace {

using detail::simulated::host_access;
using detail::simulated::host_state;
using detail::simulated::stream_socket;
using detail::simulated::world;

link checked(const link& quality) {
  const auto require = [](bool holds, const char* what) {
    if (!holds) throw std::invalid_argument(fmt::format("weft::sim::set_link: {}", what));
  };
  const auto is_chance = [](double figure) { return figure >= 0 && figure <= 1; };
  const auto is_delay = [](std::chrono::nanoseconds figure) {
    return figure.count() >= 0 && figure <= std::chrono::years(1);
  };
  require(is_delay(quality.latency), "latency must be from zero to a year");
  require(is_delay(quality.jitter), "jitter must be from zero to a year");
  require(is_chance(quality.loss), "loss must be from 0 to 1");
  require(is_chance(quality.reordering), "reordering must be from 0 to 1");
  require(is_chance(quality.duplication), "duplication must be from 0 to 1");
  return quality;
}

void require_two(const host& a, const host& b) {
  if (a == b)
    throw std::invalid_argument(
        fmt::format("weft::sim: there is no link between \"{}\" and itself", a.name()));
}

}  // namespace

void set_link(const link& quality) { world::current("set_link").set_link(checked(quality)); }

void set_link(const host& a, const host& b, const link& quality) {
  world& in = world::current("set_link");
  require_two(a, b);
  in.set_link(host_access::state_of(in, a), host_access::state_of(in, b), checked(quality));
}

void partition(const host& a, const host& b) { partition(std::vector{a}, std::vector{b}); }

void partition(const std::vector<host>& one_side, const std::vector<host>& other_side) {
  world& in = world::current("partition");
  for (const host& a : one_side)
    for (const host& b : other_side) require_two(a, b);
  for (const host& a : one_side)
    for (const host& b : other_side)
      in.set_partitioned(host_access::state_of(in, a), host_access::state_of(in, b), true);
  in.tell_sockets();
}

void isolate(const host& alone) {
  world& in = world::current("isolate");
  const host_state& state = host_access::state_of(in, alone);
  for (const host_state& other : in.hosts)
    if (&other != &state) in.set_partitioned(state, other, true);
  in.tell_sockets();
}

void heal(const host& a, const host& b) {
  world& in = world::current("heal");
  in.set_partitioned(host_access::state_of(in, a), host_access::state_of(in, b), false);
  in.tell_sockets();
}

void heal() {
  world& in = world::current("heal");
  in.heal_all();
  in.tell_sockets();
}

void reset_connections(const host& a, const host& b) {
  world& in = world::current("reset_connections");
  const host_state& one = host_access::state_of(in, a);
  const host_state& other = host_access::state_of(in, b);
  std::vector<int> hit;
  for (const auto& [number, socket] : in.sockets) {
    auto* const stream = dynamic_cast<stream_socket*>(socket.get());
    if (stream == nullptr || stream->local_address() == address()) continue;
    if ((&stream->host == &one && stream->is_connected_to(other)) ||
        (&stream->host == &other && stream->is_connected_to(one))) {
      stream->fail(ECONNRESET);
      hit.push_back(number);
    }
  }
  for (const int number : hit) in.collect(number);
}

}  // namespace weft::sim
