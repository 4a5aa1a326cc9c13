// The process's signals, as bytes on a socket. signal_set and dump_on_signal() both subscribe here,
// so a signal that they share reaches both.
#pragma once

#include <cstdint>

#include <weft/core/internal/platform.h>

namespace weft::detail {

inline constexpr int last_signal = 64;

// What stands for a signal in a mask.
constexpr std::uint64_t signal_bit(int number) noexcept {
  return std::uint64_t{1} << static_cast<unsigned>(number - 1);
}

// Null if it can be subscribed to. Otherwise the rest of a sentence that begins with the number.
const char* why_uncatchable(int number) noexcept;

// Gives a socket that does not block, or a negated errno. One byte, its number, can be received for
// each signal in `mask` that has come since. Unsubscribe before closing it.
WEFT_PER_THREAD int subscribe_to_signals(std::uint64_t mask) noexcept;
void unsubscribe_from_signals(int subscription) noexcept;

}  // namespace weft::detail
