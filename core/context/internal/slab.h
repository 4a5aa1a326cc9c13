// The address space that stacks are carved from. A slab is one mapping of equal slots:
//
//   | guard | stack ... record | guard | stack ... record | ...
//
// A guard is installed with MADV_GUARD_INSTALL, which leaves the mapping in one piece. Where the
// kernel lacks that (before Linux 6.13), mprotect splits it, and each stack costs two of the
// vm.max_map_count mappings. No stack is ever handed out without its guard.
#pragma once

#include <cstddef>

#include <weft/core/context/internal/stack.h>

namespace weft::detail {

// Wide enough that a large frame cannot step over it, and a multiple of every page size.
inline constexpr std::size_t guard_size = std::size_t{64} << 10;

inline constexpr unsigned size_class_count = 17;
constexpr std::size_t size_of_class(unsigned size_class) {
  return stack_options::smallest << size_class;
}
static_assert(size_of_class(size_class_count - 1) == stack_options::largest);

stack& carve_stack(unsigned size_class);
// Its pages go back to the system, and so does the slab once it is empty.
void return_to_slab(stack& spare) noexcept;

// The stack whose guard holds `address`, or null. Safe in a signal handler.
const stack* stack_guarded_at(const void* address) noexcept;

// For tests: guard as on an old kernel from now on.
void use_mprotect_for_guards() noexcept;

}  // namespace weft::detail
