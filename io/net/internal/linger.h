// Closing a connection without losing what was written to it.
//
// The kernel answers input to a closed socket, whether it was there already or comes later, with a
// reset, and drops all that the peer has yet to acknowledge. So a socket that has such bytes
// lingers: it is shut down, and stays open to discard its input until they are acknowledged.
#pragma once

#include <chrono>

#include <weft/core/task/task.h>
#include <weft/io/driver/internal/endpoint.h>
#include <weft/sched/time/clock.h>

namespace weft::detail {

// How long a closing socket waits, by default, for a peer that takes nothing.
inline constexpr std::chrono::seconds linger_stall_limit(30);

// Lingers in a G of its own, and reports to options::on_error what did not arrive.
void close_in_background(const endpoint_ref& socket) noexcept;

// Lingers in the caller, and fails if something did not arrive.
// Cancellation: it goes on in the background.
task<> close_when_acknowledged(endpoint_ref socket, duration stall_limit);

}  // namespace weft::detail
