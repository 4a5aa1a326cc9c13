// When a server that goes on closes a connection, and what has arrived by then.
#include <doctest/doctest.h>

#include <string>

#include <weft/io/http.h>
#include <weft/io/http/internal/server/serve_peer.h>
#include <weft/io/sim/doctest.h>
#include <weft/test/support/http_listener.h>
#include <weft/test/support/http_server.h>
#include <weft/test/support/io.h>
#include <weft/weft.h>

namespace {

using namespace std::chrono_literals;
using namespace weft;
using namespace weft::test::raw_http;
using test::read_everything;

TEST_CASE_FIXTURE(served, "the idle time counts from the last response, and a line break is none") {
  options.idle_timeout = 10s;
  plain_or_secure();
  with_server([&]() -> task<> {
    wrapped peer = co_await client("");
    for (const auto pause : {100ms, 9'900ms, 200ms, 300ms, 9'000ms}) {
      co_await sleep(pause);
      co_await peer.write_all(get_hello);
      const std::string said = co_await read_through(peer, "hello");
      CHECK(said == hello);
    }
    const time_point answered = now();
    co_await sleep(6s);
    co_await peer.write_all("\r\n");
    const std::string rest = co_await read_everything(peer);
    CHECK(rest.empty());
    CHECK(std::chrono::round<std::chrono::seconds>(now() - answered) == 10s);
  });
}

// The simulator has no limit on descriptors, so this takes the listener's part.
TEST_CASE_FIXTURE(served, "a crowded server closes what has been idle for long, but nothing new") {
  play([&]() -> task<> {
    http::detail::service with(routes, options, 1);
    const auto serve_one = [&](memory_stream peer) {
      return http::detail::serve_peer(wrapped(std::move(peer)), with);
    };
    auto used = memory_stream::pair(), fresh = memory_stream::pair();
    auto old = go(serve_one, std::move(used.second));
    auto young = go(serve_one, std::move(fresh.second));
    co_await used.first.write_all(get_hello);
    co_await read_through(used.first, "hello");
    for (int second = 0; second < 8; ++second) {
      if (second <= 5) CHECK(!old.done());
      with.make_room();
      co_await sleep(1s);
    }
    CHECK(old.done());
    CHECK(!young.done());
    fresh.first.close();
    co_await young;
  });
}

TEST_CASE_FIXTURE(served, "a client that asks to close gets all, although a line break follows") {
  const std::string closing = host + "Connection: close\r\n\r\n";
  const std::string content(10'000, 'x');
  routes.get("/content", [&](http::request&) { return plain(content); });
  std::string ask = "GET /content" + closing;
  SUBCASE("alone") {}
  SUBCASE("with a short one behind") { ask = get("/content") + "GET /hello" + closing; }
  with_server([&]() -> task<> {
    tcp_stream peer = co_await tcp_stream::connect(where);
    peer.set_receive_buffer_size(2048);
    co_await peer.write_all(ask);
    co_await sleep(100ms);
    co_await peer.write_all("\r\n");
    co_await sleep(100ms);
    const std::string said = co_await read_everything(peer);
    CHECK(said.find(content) != std::string::npos);
    CHECK(outline(said).ends_with("200 close"));
  });
  CHECK(reports.empty());
}

TEST_CASE_FIXTURE(served, "an acknowledgement is waited for only if the client may send more") {
  std::string method = "GET";
  SUBCASE("GET") {}
  SUBCASE("POST") { method = "POST"; }
  options.max_connections = 1;
  routes.any("/far", [&](http::request&) { return entered.set(), plain("far"); });
  const auto ask_from_afar = [&]() -> task<std::string> {
    tcp_stream peer = co_await tcp_stream::connect("main:80");
    co_await peer.write_all(method + " /far" + host + "Connection: close\r\n\r\n");
    co_return co_await read_everything(peer);
  };
  const auto clients = [&]() -> task<> {
    sim::set_link({.latency = 1s});
    auto far = sim::add_host("far").go(ask_from_afar);
    co_await entered.wait();
    tcp_stream next = co_await sending(address("127.0.0.1:80"), get_hello);
    const auto soon = co_await attempt(timeout(500ms, read_through(next, "hello")));
    CHECK(static_cast<bool>(soon) == (method == "GET"));
    const std::string said = co_await far;
    CHECK(said.ends_with("far"));
  };
  play([&]() -> task<> {
    listener = tcp_listener::bind("0.0.0.0:80");
    co_await when_any(http::serve(listener, routes, options), clients());
  });
}

}  // namespace
