// Helpers for tests that pass numbered values through channels.
#pragma once

#include <array>
#include <concepts>
#include <optional>

#include <weft/core/task/task.h>
#include <weft/sched/channel/channel.h>
#include <weft/test/support/tracked.h>

namespace weft::test {

// The two ways in which a value travels: as bytes, and in a parcel.
struct flat {
  explicit flat(int number) : numbers{number, -number, number} {}
  [[nodiscard]] int number() const { return numbers[0] + numbers[1] + numbers[2]; }
  std::array<int, 3> numbers;
};
static_assert(detail::flat<flat> && !detail::flat<tracked>);

// -1 at the end.
template <std::movable T>
task<int> receive(channel<T> from) {
  const std::optional<T> got = co_await from.recv();
  co_return got ? got->number() : -1;
}

}  // namespace weft::test
