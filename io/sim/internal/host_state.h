// A simulated host, and which Gs are on it.
//
// Each G has a `residence` among its locals, which the Gs that it starts inherit. That names one
// life of a host, from a start to a crash, so a G that is left over from an earlier life is never
// taken for one of the present.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <source_location>
#include <string>
#include <vector>

#include <weft/core/task/task.h>
#include <weft/sched/waiter.h>

namespace weft::detail::simulated {

class sim_socket;
class world;
struct host_state;

class residence final : public local, public list_link {
 public:
  residence(world& in, host_state& on, std::uint64_t life);
  ~residence() override;

  // Null once its G has begun to end.
  static residence* of(const strand& resident) noexcept;

  // Before the G's first step, since a local does not know whose it is.
  void settle(routine& resident) noexcept;
  [[nodiscard]] bool is_current() const noexcept;
  void evict() noexcept;

  host_state& host;

 private:
  static constexpr char key = 0;
  [[nodiscard]] std::unique_ptr<local> inherit() const override;

  world& world_;
  const std::uint64_t life_;
  routine* resident_ = nullptr;
};

struct host_state {
  enum class power : std::uint8_t { up, killed, crashed };

  // Ends this life: cancels its Gs, and those that they may yet start.
  void end_life(power how) noexcept;
  // Starts `main` for a new life.
  void begin_life(world& in);

  std::size_t index = 0;
  std::string name;
  std::vector<std::string> names;  // in lower case
  std::function<task<>()> main;
  std::source_location added_at;

  power state = power::up;
  std::uint64_t life = 0;
  intrusive_list<residence> residents;  // of all its lives
  std::size_t resident_count = 0;
  std::size_t leftovers = 0;          // residents of earlier lives
  intrusive_list<waiter> next_mains;  // wait for there to be none
  std::uint64_t dump_signals = 0;

  std::multimap<std::uint16_t, sim_socket*> ports;
  std::uint16_t last_port = 0;
  std::map<std::string, int, std::less<>> paths;  // of Unix sockets, to their numbers
};

}  // namespace weft::detail::simulated
