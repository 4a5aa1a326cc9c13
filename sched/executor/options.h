// How a runtime is set up. Every field has a default that suits a service; one that makes no sense
// throws std::invalid_argument, naming it.
//
// Lifetimes: the runtime keeps a copy. What the two callbacks refer to must outlive it. on_error
// may be called later still: a join_handle that outlives the runtime reports an unseen error to it.
#pragma once

#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>
#include <source_location>
#include <string_view>

namespace weft {

enum class io_kind : std::uint8_t { automatic, uring, epoll };

// A G that kept its P from other work for longer than options::stall_limit.
struct stall {
  const void* id;  // tells it from the other Gs that are alive
  std::source_location started_at;
  std::chrono::nanoseconds length;  // so far
  bool computing;                   // rather than blocked
  bool handed_off;                  // false if no thread could be had, or max_computing is 0
};

struct options {
  // How many Gs run in parallel, up to 1,024. Zero takes WEFT_PROCS, or else the CPUs that the
  // affinity mask and the cgroup quota allow. One P is not one thread: see `single_thread`.
  unsigned procs = 0;

  // `automatic` takes WEFT_IO, or else io_uring where it works and epoll where it does not. With
  // `single_thread` it takes WEFT_IO or else epoll, because closing a ring interrupts a system call
  // of the thread that used it.
  io_kind io = io_kind::automatic;

  // Runs all Gs on the thread that calls run(), and starts no other. Gs then share data without
  // locks, but one that blocks or spins stops the rest, as does blocking().
  bool single_thread = false;

  // How long a G may block or compute, while other work waits, before its P moves on without it.
  std::chrono::nanoseconds stall_limit = std::chrono::milliseconds(10);

  // The most threads that run Gs and blocking calls. Past it, calls queue.
  unsigned max_threads = 1024;

  // Once this many Gs compute without a P, or one for each P if that is more, Gs that are about to
  // run the same code wait for them. With zero, a computing G keeps its P.
  unsigned max_computing = 32;

  // How long a thread beyond one for each P sleeps before it exits.
  std::chrono::nanoseconds thread_idle_time = std::chrono::seconds(5);

  // The size of a ring's submission queue. It limits a batch, not the requests in flight.
  unsigned ring_entries = 256;

  // Called on the monitor's thread, once for each stall. It must be quick. By default, a G
  // whose P can get no other thread is reported on standard error.
  std::function<void(const stall&)> on_stall;

  // Gets the errors that are not thrown to anyone, such as those of serve()'s handlers, on any
  // thread and perhaps on several at once. Where several came together it is called for each,
  // oldest first. By default they go to standard error.
  std::function<void(std::string_view context, const std::exception_ptr&)> on_error;
};

}  // namespace weft
