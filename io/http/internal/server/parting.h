#pragma once

#include <chrono>

#include <weft/io/http/internal/limits.h>

namespace weft::http::detail {

// For how long a server goes on taking input that it does not want, so that the client sees its
// answer.
inline constexpr std::chrono::seconds lingering_time(2);

// Closes a connection so that what was written arrives. Once the client has taken all of that, it
// `may_still_send` for up to `at_most`. It throws nothing but `cancelled`.
task<> part_from(transport& client, bool may_still_send, duration at_most = lingering_time);

}  // namespace weft::http::detail
