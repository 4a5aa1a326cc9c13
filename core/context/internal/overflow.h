// Turns a fault in the guard of a stack into a message that names its greenlet or fiber. Any other
// SIGSEGV goes to the handler that was there before.
#pragma once

namespace weft::detail {

// Installs the handler, the first time, and gives this thread a stack for signals if it has none.
void watch_for_overflow() noexcept;

// Puts the handler in front of the present one, unless it is the present one.
void install_overflow_handler() noexcept;

}  // namespace weft::detail
