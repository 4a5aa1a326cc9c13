// The handler of every echo server in the benchmarks.
#pragma once

#include <array>
#include <cstddef>
#include <span>

#include <weft/weft.h>

namespace bench {

inline weft::task<> echo(weft::tcp_stream peer) {
  std::array<char, 4096> buffer;
  while (const std::size_t n = co_await peer.read(buffer))
    co_await peer.write_all(std::span(buffer).first(n));
}

}  // namespace bench
