#include <weft/io/sim/host.h>

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <stdexcept>

#include <weft/io/sim/internal/addresses.h>
#include <weft/io/sim/internal/host_access.h>
#include <weft/io/sim/internal/signal_socket.h>
#include <weft/io/sim/internal/sim_system.h>
#include <weft/sched/diagnostics/internal/dump_signals.h>
#include <weft/sched/executor/internal/hooks.h>

namespace weft::sim {
namespace {

namespace simulated = detail::simulated;
using simulated::host_access;
using simulated::host_state;
using simulated::world;
using power = host_state::power;

host_state& state_of(const host& handle) {
  return host_access::state_of(world::current("host"), handle);
}

// In the form in which it is looked up.
std::string checked_name(std::string_view name) {
  std::string lower = simulated::canonical_name(name);
  constexpr std::size_t longest = 253;
  if (lower.size() > longest || lower == "localhost" ||
      lower.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") != std::string::npos ||
      lower.find_first_not_of("0123456789.") == std::string::npos)
    throw std::invalid_argument(
        fmt::format("weft::sim: {:?} cannot be the name of a host", name.substr(0, longest)));
  return lower;
}

void take_down(const host& handle, power how) {
  host_state& state = state_of(handle);
  if (state.index == 0)
    detail::throw_misuse(
        "weft::sim: the host \"main\" runs the test, and cannot go down; use sim::add_host");
  world::current("host").take_down(state, how);
}

}  // namespace

std::string host::name() const { return state_of(*this).name; }

address host::v4(std::uint16_t port) const {
  return simulated::with_port(simulated::host_address(index_, false), port);
}

address host::v6(std::uint16_t port) const {
  return simulated::with_port(simulated::host_address(index_, true), port);
}

void host::add_name(std::string_view alias) const {
  state_of(*this).names.push_back(checked_name(alias));
}

host::visit::visit(const host& visited) {
  host_state& state = state_of(visited);
  if (state.state != power::up)
    throw std::logic_error(fmt::format("weft::sim: the host \"{}\" is down", state.name));
  world::current("host").visited = &state;
}

host::visit::~visit() { world::current("host").visited = nullptr; }

void host::crash() const { take_down(*this, power::crashed); }

void host::kill() const { take_down(*this, power::killed); }

void host::restart() const {
  if (is_up()) crash();
  world& in = world::current("host");
  state_of(*this).begin_life(in);
  in.tell_sockets();
}

bool host::is_up() const { return state_of(*this).state == power::up; }

void host::signal(int number) const {
  const host_state& state = state_of(*this);
  const auto refuse = [&] {
    throw std::invalid_argument(fmt::format("weft::sim: signal {} is not simulated", number));
  };
  if (number < 1 || number >= NSIG) refuse();
  if (!is_up()) return;
  bool handled = (state.dump_signals & detail::signal_bit(number)) != 0;
  if (handled) detail::print_dump(detail::hooks::current_runtime("sim::host::signal"));
  for (const auto& [id, socket] : world::current("host").sockets)
    if (auto* const subscription = dynamic_cast<simulated::signal_socket*>(socket.get()))
      if (&socket->host == &state && subscription->offer(number)) handled = true;
  if (handled) return;
  switch (number) {
    case SIGCHLD:
    case SIGCONT:
    case SIGURG:
    case SIGWINCH: break;
    case SIGSTOP:
    case SIGTSTP:
    case SIGTTIN:
    case SIGTTOU: refuse(); break;
    default: kill();
  }
}

host add_host(std::string_view name, std::function<task<>()> main, std::source_location from) {
  world& in = world::current("add_host");
  std::string lower = checked_name(name);
  if (std::ranges::any_of(in.hosts, [&](const host_state& each) { return each.names[0] == lower; }))
    throw std::invalid_argument(fmt::format("weft::sim: there is a host {:?} already", name));
  if (in.hosts.size() == simulated::most_hosts)
    throw std::length_error("weft::sim: there can be no more than 65,534 hosts");
  host_state& added = in.add_host(name);
  added.names.push_back(std::move(lower));
  added.main = std::move(main);
  added.added_at = from;
  added.begin_life(in);
  return host_access::handle_of(in, added);
}

host this_host() {
  world& in = world::current("this_host");
  const simulated::residence* const caller = in.caller();
  return host_access::handle_of(in, caller != nullptr ? caller->host : in.hosts.front());
}

}  // namespace weft::sim
