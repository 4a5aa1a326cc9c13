// Limits on time and size, as every version of HTTP uses them.
#pragma once

#include <algorithm>
#include <cstddef>

#include <weft/io/tls/internal/transport.h>
#include <weft/sched/time/clock.h>

namespace weft::http::detail {

using weft::detail::transport;

// How long a transfer may take.
struct wait_limits {
  duration stall;  // with no progress
  time_point end = time_point::max();

  [[nodiscard]] time_point next() const noexcept { return std::min(stall.after(now()), end); }
};

// Throws std::invalid_argument, naming the option.
void require_positive(const char* option, duration length);
void require_positive(const char* option, std::size_t count);

// Whoever wants the output to arrive has closed the stream, or moved it, by the time that this
// goes.
struct abandon_guard {
  ~abandon_guard() {
    if (stream) stream.abandon_output();
  }
  transport& stream;
};

}  // namespace weft::http::detail
