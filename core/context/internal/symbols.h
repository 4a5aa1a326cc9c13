// Backtraces, and names for the addresses in them. Safe from any thread, not in a signal handler.
#pragma once

#include <span>
#include <string>
#include <vector>

#include <weft/core/context/stack_frame.h>

namespace weft::detail {

struct registers;

// The return addresses on a paused stack, or with null on the caller's. Innermost first.
std::vector<const void*> return_addresses(const registers* paused);

// One frame for each address, and one more for each function that is known to be inlined there.
std::vector<stack_frame> symbolize(std::span<const void* const> return_addresses);

// A symbol, or the name() of a std::type_info, as a programmer writes it.
std::string demangle(const char* name);

}  // namespace weft::detail
