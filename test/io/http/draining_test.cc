// A server that is stopped answers the clients that it has.
#include <doctest/doctest.h>

#include <string>
#include <vector>

#include <weft/io/http.h>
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

TEST_CASE_FIXTURE(served, "at shutdown an idle connection has a second, and a request longer") {
  bool finishes = true;
  SUBCASE("in time") {}
  SUBCASE("too slow") { finishes = false; }
  with_server([&]() -> task<> {
    wrapped idle = co_await client(get_hello);
    co_await read_through(idle, "hello");
    wrapped active = co_await client(get("/wait"));
    co_await entered.wait();

    const time_point start = now();
    server->cancel();
    const std::string more = co_await read_everything(idle);
    CHECK(more.empty());
    CHECK(now() - start == 1s);
    co_await sleep(start + 9999ms);
    if (finishes) release.set();
    const std::string said = co_await read_everything(active);
    CHECK(outline(said) == (finishes ? "200 close" : ""));
    CHECK(now() - start == (finishes ? 9999ms : 10000ms));
  });
  CHECK(reports.empty());
}

TEST_CASE_FIXTURE(served, "a request that crosses the shutdown is answered, and a client refused") {
  plain_or_secure();
  with_server([&]() -> task<> {
    wrapped idle = co_await client(get_hello);
    co_await read_through(idle, "hello");
    tcp_stream silent = co_await tcp_stream::connect(where);
    co_await sleep(1ms);
    server->cancel();
    co_await sleep(1ms);
    const auto late = co_await attempt(tcp_stream::connect(where));
    CHECK(late.error() == std::errc::connection_refused);

    co_await sleep(990ms);
    wrapped fresh = co_await over(std::move(silent));
    for (wrapped* const each : {&idle, &fresh}) {
      co_await each->write_all(post("/text", "x"));
      const std::string said = co_await read_everything(*each);
      CHECK(outline(said) == "200 close");
    }
  });
  CHECK(reports.empty());
}

TEST_CASE_FIXTURE(served, "at shutdown the clients that wait to be accepted are answered") {
  options.max_connections = 1;
  with_server([&]() -> task<> {
    std::vector<wrapped> peers;
    peers.push_back(co_await client(get("/wait")));
    for (int i = 0; i < 5; ++i) peers.push_back(co_await client(post("/text", "x")));
    server->cancel();
    co_await sleep(5s);
    release.set();
    for (wrapped& each : peers) {
      const std::string said = co_await read_everything(each);
      CHECK(outline(said) == "200 close");
      co_await each.close();
    }
  });
}

TEST_CASE_FIXTURE(served, "a response that began before the shutdown is followed by the grace") {
  routes.get("/ticks", [](request&) { return plain(ticks(3, 1s)); });
  with_server([&]() -> task<> {
    wrapped peer = co_await client(get("/ticks"));
    co_await read_through(peer, "tick");
    server->cancel();
    co_await read_through(peer, "0\r\n\r\n");
    co_await sleep(999ms);
    co_await peer.write_all(post("/text", "x"));
    const std::string said = co_await read_everything(peer);
    CHECK(outline(said) == "200 close");
  });
}

TEST_CASE_FIXTURE(served, "a listener that is kept can be served again, with no client lost") {
  options.keep_listening = true;
  with_server([&]() -> task<> {
    co_await sleep(1s);
    server->cancel();
    co_await sleep(1s);
    wrapped peer = co_await client(get_hello);
    go(http::serve(listener, routes));
    const std::string said = co_await read_through(peer, "hello");
    CHECK(said == hello);
  });
}

}  // namespace
