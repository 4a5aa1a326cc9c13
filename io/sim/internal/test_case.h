// The part of <weft/io/sim/doctest.h> that needs no test framework.
#pragma once

#include <chrono>
#include <functional>
#include <source_location>
#include <string>

#include <weft/io/sim.h>
#include <weft/sched/executor/options.h>

namespace weft {

struct test_options {
  options runtime;
  sim::options sim;
  // For the case, or in a simulated one for each seed.
  std::chrono::nanoseconds real_time_limit = std::chrono::seconds(30);
};

namespace detail {

// Runs `body` on a real runtime. Gives the dump if the time was up, or else nothing.
std::string run_watched(const std::function<task<>()>& body, const test_options& settings,
                        std::source_location from);

// Calls `run_one` with each seed. Gives what went wrong, or nothing.
std::string explore_watched(const std::function<void(const sim::options&)>& run_one,
                            const test_options& settings);

}  // namespace detail
}  // namespace weft
