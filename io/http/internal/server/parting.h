#pragma once

#include <atomic>
#include <chrono>

#include <weft/io/http/internal/limits.h>

namespace weft::http::detail {

// For how long a server goes on taking input that it does not want, so that the client sees its
// answer.
inline constexpr std::chrono::seconds lingering_time(2);

struct patience {
  duration silence;
  duration at_most;
};

// Both limits count from when the peer has taken all that was written. Whoever reads it keeps
// `heard_at` up to date.
task<> wait_for_silence(transport& peer, std::atomic<time_point>& heard_at, patience limits);

// Closes a connection so that what was written arrives. Once the client has taken all of that, it
// `may_still_send` for up to `at_most`. It throws nothing but `cancelled`.
task<> part_from(transport& client, bool may_still_send, duration at_most = lingering_time);

}  // namespace weft::http::detail
