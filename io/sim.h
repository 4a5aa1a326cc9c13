// The simulator: the real scheduler, sockets, TLS and HTTP, on one thread, over a virtual clock and
// a network in memory. A seed decides everything that is left to chance elsewhere.
//
//   weft::sim::explore([]() -> weft::task<> {
//     weft::sim::host server = weft::sim::add_host("server", serve);
//     co_await use_service("server:80");
//   }, {.seeds = 1000});
//
// Time stands still while any G can run, and then jumps to the next timer. So that a G which spins
// cannot stop it for good, resumes take a microsecond each once there have been 10,000 in a row,
// and 100 more for each G.
//
// What is real: files, subprocesses and the standard streams. A blocking call runs in place, so it
// must not wait for a G. A seed replays exactly unless the program has threads, real clocks or
// randomness of its own.
//
// Errors: as weft::run. WEFT_SEED wins over `seed`, and makes explore() try that seed alone; one
// that is no number throws std::invalid_argument.
// Cancellation: as weft::run: when `main` ends, the Gs that are left are cancelled and waited for.
// Threads: simulations on different threads are independent. Nothing of one may be used from
// another thread.
// Lifetimes: a socket that outlives its run fails with ENETDOWN, and a host throws
// std::logic_error.
#pragma once

#include <chrono>
#include <concepts>
#include <cstdint>
#include <exception>
#include <functional>
#include <source_location>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include <weft/io/sim/host.h>
#include <weft/io/sim/network.h>
#include <weft/sched/executor/internal/spawner.h>
#include <weft/sched/time/clock.h>

namespace weft::sim {

struct options {
  std::uint64_t seed = 1;
  // How many explore() tries, counting up from `seed`.
  std::uint64_t seeds = 100;

  // In virtual time. Past it, the run throws `overdue`.
  std::chrono::nanoseconds time_limit = std::chrono::nanoseconds::max();

  // A blocking call or a file operation takes a seeded time between these, unless it calls take().
  std::chrono::nanoseconds shortest_call{0};
  std::chrono::nanoseconds longest_call = std::chrono::milliseconds(1);

  // Whether a read from a stream sometimes gives fewer bytes than have come.
  bool short_reads = true;

  // As weft::options::on_error.
  std::function<void(std::string_view context, const std::exception_ptr&)> on_error;
};

// Every G waits, and nothing is going to happen. what() has the dump.
//
// With this and `overdue`, the Gs are cancelled before it is thrown. Any that still cannot end are
// left as they are, and their destructors never run.
class deadlock : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

// options::time_limit has passed. what() has the dump.
class overdue : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

// What explore() throws. what() has the cause's message, and the line that replays it.
class seed_failed : public std::runtime_error {
 public:
  seed_failed(std::uint64_t seed, std::exception_ptr cause);
  [[nodiscard]] std::uint64_t seed() const noexcept { return seed_; }
  [[nodiscard]] const std::exception_ptr& cause() const noexcept { return cause_; }

 private:
  std::uint64_t seed_;
  std::exception_ptr cause_;
};

// These need a simulation, and throw std::logic_error outside one.

std::uint64_t seed();
// A number below `bound` that the seed decides. A bound of zero throws std::logic_error.
std::uint64_t random(std::uint64_t bound);
// The virtual time since the run began.
std::chrono::nanoseconds elapsed();
// Inside blocking(), typically in a mock: the call takes this long. Several add up.
void take(duration length);

// Whether the caller is in a simulation.
bool is_running() noexcept;

}  // namespace weft::sim

namespace weft::detail::simulated {

// As run_to_end().
failure run_to_end(spawned& main, const sim::options& settings, std::source_location from);

// Calls `run_one` with each seed in turn.
void for_each_seed(sim::options settings, const std::function<void(const sim::options&)>& run_one);

template <returnable T>
T run_main(spawned_with<T>* main, const sim::options& settings, std::source_location from) {
  const failure why = run_to_end(*main, settings, from);
  const join_handle<T> owner(main);
  if (why) why.raise();
  return std::move(main->outcome).value();
}

}  // namespace weft::detail::simulated

namespace weft::sim {

// Runs `main` once, on the host "main", and returns its result.
template <detail::startable Main>
decltype(auto) run(Main&& main, const options& settings = {},
                   std::source_location from = std::source_location::current()) {
  return detail::simulated::run_main(detail::task_kind::make(std::forward<Main>(main)), settings,
                                     from);
}

// Runs `main` with one seed after another, and throws `seed_failed` for the first that throws.
template <std::invocable Main>
void explore(Main main, const options& settings = {},
             std::source_location from = std::source_location::current()) {
  detail::simulated::for_each_seed(
      settings, [&](const options& one) { (void)sim::run(std::ref(main), one, from); });
}

}  // namespace weft::sim
