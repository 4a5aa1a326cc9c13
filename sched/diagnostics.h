// A view inside a running program: what each G is doing, which G ran where, and figures to scrape.
//
// The functions look at the runtime of the calling G, real or simulated. Outside one they throw
// std::logic_error; weft::runtime has the same for other threads. All are thread-safe.
// None is a wait, so cancellation does not reach them. The texts that they give are copies.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include <weft/sched/stats.h>

namespace weft {

// Names the calling G in dumps and traces. The Gs that it starts do not inherit the name. Past 200
// bytes it is cut.
void set_name(std::string_view name);

// Every G with its name, kind, state, what it waits for, and its chain of awaits or its backtrace.
// Children stand under their scope, and Gs that are alike are folded into one entry.
//
// No G is resumed while the Gs are read. One that is still running after 10 ms is listed without
// its awaits.
std::string dump();

// Until the runtime ends, `signal` writes dump() to standard error, from a thread of its own: so it
// works when every P is stuck. A signal_set, or another runtime, that has the signal gets it too.
// A signal that cannot be caught throws std::invalid_argument, one that this runtime has bound
// already std::logic_error, and a lack of threads or descriptors std::system_error.
void dump_on_signal(int signal);

struct trace_options {
  // The newest are kept, shared evenly among the Ps. One takes about 120 bytes.
  std::size_t max_events = 100'000;
};

// Records which G runs on which P and M, with steals, hand-offs, blocking calls and waits. Throws
// std::logic_error if a recording is under way.
void start_trace(trace_options settings = {});

// Ends the recording, and gives it in the Chrome trace format, which Perfetto opens. Throws
// std::logic_error if there is none.
std::string stop_trace();

// The figures in Prometheus's text format, with names that begin with "weft_".
std::string to_prometheus(const statistics& figures);

namespace detail {

class scheduler;
std::string dump(scheduler& home);
void dump_on_signal(scheduler& home, int signal);
void start_trace(scheduler& home, trace_options settings);
std::string stop_trace(scheduler& home);

}  // namespace detail
}  // namespace weft
