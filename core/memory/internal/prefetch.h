#pragma once

#include <cstddef>

namespace weft::detail {

// Asks for the cache lines of an object that is about to be written.
inline void prefetch_to_write(const void* object, std::size_t size) noexcept {
  constexpr std::size_t line = 64;
  for (std::size_t offset = 0; offset < size + line - 1; offset += line) {
    const char* const at = static_cast<const char*>(object) + (offset < size ? offset : size - 1);
#if defined(__x86_64__)
    // Written out because compilers assume processors too old to have it.
    asm volatile("prefetchw (%0)" : : "r"(at));
#else
    __builtin_prefetch(at, 1);
#endif
  }
}

}  // namespace weft::detail
