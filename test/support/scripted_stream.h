// A readable stream whose bytes come as a test says.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

#include <weft/io/stream/stream.h>

namespace weft::test {

// Gives a text, at most `step` bytes at a time.
struct scripted {
  task<std::size_t> read(mutable_buffer into) {
    const std::size_t count = text.copy(into.data(), std::min(into.size(), step), at);
    at += count;
    co_return count;
  }
  void close() {}

  std::string text;
  std::size_t step = SIZE_MAX;
  std::size_t at = 0;
};

}  // namespace weft::test
