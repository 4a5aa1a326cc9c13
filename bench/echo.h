// The handlers of the echo servers in the benchmarks.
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

// Echo that holds no buffer while it waits.
inline weft::task<> echo_when_readable(weft::tcp_stream peer) {
  const auto echo_once = [&peer]() -> weft::task<bool> {
    std::array<char, 1024> buffer;
    const std::size_t n = co_await peer.read(buffer);
    co_await peer.write_all(std::span(buffer).first(n));
    co_return n != 0;
  };
  do {
    co_await peer.readable();
  } while (co_await echo_once());
}

}  // namespace bench
