// The server of http_server.h on a listener, and clients of it.
#pragma once

#include <doctest/doctest.h>

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include <weft/io/http.h>
#include <weft/io/tls/internal/transport.h>
#include <weft/test/support/certificates.h>
#include <weft/test/support/http_server.h>
#include <weft/weft.h>

namespace weft::test::raw_http {

using wrapped = weft::detail::transport;

inline std::string post(const std::string& target, const std::string& content = "") {
  return "POST " + target + host + "Content-Length: " + std::to_string(content.size()) +
         "\r\n\r\n" + content;
}

inline async_generator<std::string> ticks(int count, std::chrono::milliseconds pause) {
  for (int i = 0; i < count; ++i) {
    co_await sleep(pause);
    co_yield "tick";
  }
}

// A server on a listener, plain or over TLS.
struct served : on_virtual_time {
  void secure() { options.tls = tls_server(test::localhost_certificate().identity()); }
  void plain_or_secure() {
    SUBCASE("plain") {}
    SUBCASE("over TLS") { secure(); }
  }

  void with_server(std::function<task<>()> clients) {
    play([&]() -> task<> {
      listener = tcp_listener::bind("127.0.0.1:0");
      where = listener.local_address();
      server = go(http::serve(listener, routes, options));
      co_await clients();
    });
  }

  task<wrapped> over(tcp_stream raw) const {
    if (!options.tls) co_return wrapped(std::move(raw));
    const tls_client trusting({.trusted = test::test_authority().public_part()});
    co_return wrapped(co_await trusting.handshake(std::move(raw), "localhost"));
  }
  task<wrapped> client(std::string bytes) const {
    wrapped peer = co_await over(co_await tcp_stream::connect(where));
    co_await peer.write_all(bytes);
    co_return peer;
  }

  tcp_listener listener;
  address where;
  std::optional<join_handle<>> server;
};

}  // namespace weft::test::raw_http
