// The process's signals, as bytes on a socket.
#pragma once

#include <cstdint>

#include <weft/core/internal/platform.h>

namespace weft::detail {

// As io_system::open_signals and stop_signals.
WEFT_PER_THREAD int subscribe_to_signals(std::uint64_t mask) noexcept;
void unsubscribe_from_signals(int subscription) noexcept;

}  // namespace weft::detail
