// A look at the runtime that the calling G belongs to. Outside one, these throw std::logic_error;
// weft::runtime has the same functions for other threads.
//
// Threads: any number of Gs at once. None of these is a wait, so cancellation does not reach them.
// Lifetimes: `statistics` is a copy, and the poller's name lasts as long as the program.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include <weft/core/internal/platform.h>

namespace weft {

// Counts run from the start of the runtime. The figures are read one by one while it runs.
struct statistics {
  std::uint64_t spawned = 0;       // Gs; a child of when_all is counted when it ends
  std::uint64_t finished = 0;      // Gs
  std::uint64_t parked = 0;        // times that a G had to wait
  std::uint64_t stolen = 0;        // Gs taken from another P
  std::uint64_t overflowed = 0;    // Gs moved from a full local queue to the global one
  std::uint64_t from_global = 0;   // Gs taken from the global queue
  std::uint64_t probed = 0;        // times that a P was looked at for work to steal
  std::uint64_t shared_locks = 0;  // acquisitions of the executor's locks, which all Ps share

  std::uint64_t io_requests = 0;  // handed to io_uring
  std::uint64_t io_flushes = 0;   // system calls that it took

  std::uint64_t thread_sleeps = 0;
  std::uint64_t thread_wakes = 0;  // by another thread; a start counts as one
  std::uint64_t threads_started = 0;
  std::uint64_t threads_retired = 0;
  std::uint64_t handoffs = 0;  // Ps taken from a stuck G

  // How each blocking() call began: on its own M, on a spare one, or in a queue.
  std::uint64_t blocking_in_place = 0;
  std::uint64_t blocking_on_spare = 0;
  std::uint64_t blocking_queued = 0;
  // What an M found after a blocking call or a stall: its old P, another idle one, or none.
  std::uint64_t rejoined_own = 0;
  std::uint64_t rejoined_other = 0;
  std::uint64_t rejoined_global = 0;

  std::size_t procs = 0;
  std::size_t idle_procs = 0;
  std::size_t threads = 0;  // Ms
  std::size_t timers = 0;
  std::size_t global_queue = 0;
  std::size_t deferred = 0;               // Gs that wait because of options::max_computing
  std::vector<std::size_t> local_queues;  // one for each P
};

statistics stats();

// The number of Ps.
unsigned procs();

// Changes it, and returns what it was. It does not wait: a P that is left out finishes the G that
// it is running. Throws std::invalid_argument for a number that options::procs would not take.
unsigned set_procs(unsigned count);

// Which poller does the I/O: "uring" or "epoll", or in the simulator "sim".
std::string_view poller_name();

}  // namespace weft
