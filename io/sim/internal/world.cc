#include <weft/io/sim/internal/world.h>

#include <atomic>

#include <weft/io/sim/internal/addresses.h>

namespace weft::detail::simulated {

using namespace std::chrono_literals;

namespace {

std::atomic<std::uint64_t> worlds_made{0};

}  // namespace

world::world(std::uint64_t seed, bool short_reads)
    : id(++worlds_made), seed(seed), short_reads(short_reads), chance(dice(seed).next()) {
  add_host("main").names = {"main"};
}

world::~world() = default;

host_state& world::add_host(std::string_view name) {
  host_state& added = hosts.emplace_back();
  added.index = hosts.size() - 1;
  added.name = name;
  return added;
}

residence* world::caller() const noexcept {
  const strand* const running = current_strand();
  return running != nullptr ? residence::of(*running) : nullptr;
}

host_state* world::route(host_state& from, const address& to) noexcept {
  if (is_loopback(to)) return &from;
  const std::size_t index = host_index(to);
  return index < hosts.size() ? &hosts[index] : nullptr;
}

void world::take_down(host_state& host, host_state::power how) {
  if (host.state == host_state::power::up) host.end_life(how);
  if (how == host_state::power::crashed) host.state = how;
  std::vector<int> own;
  for (const auto& [number, socket] : sockets)
    if (&socket->host == &host) own.push_back(number);
  // A listener closes what it has not handed out, so for a crash those must be silenced first.
  if (how == host_state::power::crashed)
    for (const int number : own) find(number)->vanish();
  for (const int number : own)
    if (sim_socket* const each = find(number)) each->sever();
  for (const int number : own) collect(number);
  tell_sockets();
}

void world::set_link(const host_state& a, const host_state& b, const sim::link& quality) {
  path_of(a, b).quality = std::make_unique<sim::link>(quality);
  path_of(b, a).quality = std::make_unique<sim::link>(quality);
}

void world::set_partitioned(const host_state& a, const host_state& b, bool partitioned) {
  path_of(a, b).partitioned = path_of(b, a).partitioned = partitioned;
}

void world::heal_all() noexcept {
  for (auto& [ends, way] : paths_) way.partitioned = false;
}

void world::tell_sockets() {
  for (const auto& [number, socket] : sockets) socket->network_changed();
}

bool world::can_reach(const host_state& from, const host_state& to) const noexcept {
  if (to.state == host_state::power::crashed) return false;
  const auto found = paths_.find({from.index, to.index});
  return found == paths_.end() || !found->second.partitioned;
}

time_point world::travel(path& way, std::size_t bytes) noexcept {
  const sim::link& quality = quality_of(way);
  way.busy_until = std::max(way.busy_until, time.now());
  if (quality.bandwidth != 0) {
    const std::chrono::nanoseconds sending(bytes * 1'000'000'000 / quality.bandwidth);
    way.busy_until = duration(sending).after(way.busy_until);
  }
  return duration(chance.up_to(quality.jitter))
      .after(duration(quality.latency).after(way.busy_until));
}

time_point world::stream_arrival(const host_state& from, const host_state& to, std::size_t bytes) {
  if (&from == &to) return time.now();
  path& way = path_of(from, to);
  time_point due = travel(way, bytes);
  // Linux's shortest wait before it sends again, and as many tries as it makes.
  for (int tries = 0; tries < 15 && chance.chance(quality_of(way).loss); ++tries)
    due = duration(200ms).after(due);
  return due;
}

std::vector<time_point> world::datagram_arrivals(const host_state& from, const host_state& to,
                                                 std::size_t bytes) {
  if (&from == &to) return {time.now()};
  path& way = path_of(from, to);
  const sim::link& quality = quality_of(way);
  // A router's queue is finite.
  constexpr auto longest_queue = 1s;
  if (way.partitioned || way.busy_until > time.after(longest_queue)) return {};
  way.last_datagram = std::max(way.last_datagram, travel(way, bytes));
  if (chance.chance(quality.loss)) return {};
  const auto late = [&] {
    return duration(chance.up_to(std::max<std::chrono::nanoseconds>(quality.latency, 1ms)) + 1ns)
        .after(duration(quality.jitter).after(way.last_datagram));
  };
  std::vector<time_point> due{chance.chance(quality.reordering) ? late() : way.last_datagram};
  if (chance.chance(quality.duplication)) due.push_back(late());
  return due;
}

void world::collect(int number) noexcept {
  const auto found = sockets.find(number);
  if (found != sockets.end() && found->second->is_spent()) sockets.erase(found);
}

}  // namespace weft::detail::simulated
