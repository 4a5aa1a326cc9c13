// Checks the counts that stages are given.
#pragma once

#include <concepts>
#include <cstddef>
#include <utility>

namespace weft::detail {

[[noreturn]] void throw_too_small(const char* what, int least, long long given);

// `what` names the stage and the argument, for the std::invalid_argument.
template <std::integral Count>
std::size_t at_least(int least, Count given, const char* what) {
  if (std::cmp_less(given, least)) throw_too_small(what, least, static_cast<long long>(given));
  return static_cast<std::size_t>(given);
}

}  // namespace weft::detail
