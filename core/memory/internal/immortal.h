#pragma once

#include <concepts>

namespace weft::detail {

// The process's one T. It is never destroyed, because Gs go on using it while exit() runs the
// destructors of static objects on another thread.
template <std::default_initializable T>
const T& immortal() noexcept {
  static const union holder {
    constexpr holder() : value() {}
    ~holder() {}  // NOLINT(modernize-use-equals-default): that would delete it.
    T value;
  } held;
  return held.value;
}

}  // namespace weft::detail
