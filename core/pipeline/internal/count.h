// Checks the counts that stages are given.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace weft::detail {

[[noreturn]] void throw_too_small(const char* what, int least, long long given);

// `what` names the stage and the argument, for the std::invalid_argument. SIZE_MAX, which callers
// pass for no limit, comes back as a count that channels and semaphores accept too.
template <std::integral Count>
std::size_t at_least(int least, Count given, const char* what) {
  if (std::cmp_less(given, least)) throw_too_small(what, least, static_cast<long long>(given));
  return std::min<std::size_t>(given, PTRDIFF_MAX);
}

}  // namespace weft::detail
