// Helpers for tests over loopback TCP.
#pragma once

#include <array>
#include <span>
#include <string>
#include <utility>

#include <weft/io/net/tcp_listener.h>
#include <weft/sched/executor/when_all.h>
#include <weft/test/support/pattern.h>

namespace weft::test {

struct connection {
  tcp_stream near, far;
};

inline task<connection> connect_to(tcp_listener& listener) {
  auto [near, far] =
      co_await when_all(tcp_stream::connect(listener.local_address()), listener.accept());
  co_return connection{std::move(near), std::move(far)};
}

inline task<connection> connected_pair() {
  tcp_listener listener = tcp_listener::bind("127.0.0.1:0");
  co_return co_await connect_to(listener);
}

// Until the end of the stream, or until `most` bytes have come.
inline task<std::string> read_text(tcp_stream& from, std::size_t most = std::string::npos) {
  std::string all;
  std::array<char, 8192> buffer;
  while (all.size() < most) {
    const std::size_t room = std::min(buffer.size(), most - all.size());
    const std::size_t n = co_await from.read(std::span(buffer).first(room));
    if (n == 0) break;
    all.append(buffer.data(), n);
  }
  co_return all;
}

inline task<std::string> round_trip() {
  connection link = co_await connected_pair();
  co_await link.near.write_all("hello");
  co_return co_await read_text(link.far, 5);
}

inline task<> echo(tcp_stream peer) {
  std::array<char, 4096> buffer;
  while (const std::size_t n = co_await peer.read(buffer))
    co_await peer.write_all(std::span(buffer).first(n));
}

}  // namespace weft::test
