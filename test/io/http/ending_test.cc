// How the server's work ends early: when it is stopped, and when a client goes away.
#include <doctest/doctest.h>

#include <optional>
#include <string>
#include <vector>

#include <weft/io/http.h>
#include <weft/io/http/internal/server_connection.h>
#include <weft/io/sim/doctest.h>
#include <weft/test/support/certificates.h>
#include <weft/test/support/http_server.h>
#include <weft/test/support/io.h>
#include <weft/test/support/on_exit.h>
#include <weft/test/support/parking.h>
#include <weft/weft.h>

namespace {

using namespace std::chrono_literals;
using namespace weft;
using namespace weft::test::raw_http;
using test::read_everything;
using wrapped = weft::detail::transport;

std::string get(const std::string& target) { return "GET " + target + host + "\r\n"; }
std::string post(const std::string& target, const std::string& content = "") {
  return "POST " + target + host + "Content-Length: " + std::to_string(content.size()) +
         "\r\n\r\n" + content;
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

async_generator<std::string> ticks(int count, std::chrono::milliseconds pause) {
  for (int i = 0; i < count; ++i) {
    co_await sleep(pause);
    co_yield "tick";
  }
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

// Work that waits for ever, and says when it was stopped.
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

async_generator<std::string> rows_around(const event& awaited, bool fails) {
  for (int i = 0; i < 100; ++i) co_yield "row\n";
  co_await awaited.wait();
  co_yield "last\n";
  if (fails) throw std::runtime_error("secret");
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

TEST_CASE_FIXTURE(served, "pieces are sent when their generator waits, and not held for the next") {
  routes.get("/rows",
             [&](request& r) { return plain(rows_around(release, r.query("fail").has_value())); });
  std::string rows = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";
  for (int i = 0; i < 100; ++i) rows += "4\r\nrow\n\r\n";
  plain_or_secure();
  with_server([&]() -> task<> {
    wrapped peer = co_await client(get("/rows"));
    const std::string first = co_await read_through(peer, rows.substr(rows.size() - 900));
    CHECK(first == rows);
    release.set();
    const std::string rest = co_await read_through(peer, "0\r\n\r\n");
    CHECK(rest == "5\r\nlast\n\r\n0\r\n\r\n");
    co_await peer.write_all(get("/rows?fail"));
    const result<std::string> broken = co_await attempt(read_everything(peer));
    CHECK(!broken);
  });
  CHECK(reports == std::vector<std::string>{"the response for GET \"/rows\" failed"});
}

struct left_waiting : served {
  left_waiting() {
    routes.any("/poll", [this](request&) -> task<response> {
      co_await wait_for_ever();
      co_return plain("");
    });
    routes.any("/read-then-poll", [this](request& r) -> task<response> {
      co_await sleep(2s);
      content = co_await r.body.text();
      co_await wait_for_ever();
      co_return plain("");
    });
    routes.any("/events", [this](request&) { return plain(events()); });
  }

  task<> wait_for_ever() {
    const test::on_exit note([this] { stopped.set(); });
    entered.set();
    co_await test::forever();
  }
  async_generator<std::string> events() {
    co_yield "first";
    co_await wait_for_ever();
  }

  event stopped;
  std::string content;
};

TEST_CASE_FIXTURE(left_waiting,
                  "a GET, a HEAD and any stream stop a second after the client closes") {
  plain_or_secure();
  for (const std::string& asked :
       {get("/poll"), "HEAD /poll" + host + "\r\n", get("/events"), post("/events", "unread"),
        get("/poll") + get_hello, get_hello + get("/poll")}) {
    CAPTURE(asked);
    stopped.reset();
    with_server([&]() -> task<> {
      wrapped peer = co_await client(asked);
      (void)co_await attempt(timeout(1min, read_everything(peer)));
      CHECK(!stopped.is_set());
      const time_point start = now();
      co_await peer.close();
      co_await stopped.wait();
      CHECK(now() - start == 1s);
    });
  }
  CHECK(reports.empty());
}

TEST_CASE_FIXTURE(left_waiting, "after a reset there is no grace, and the place is free again") {
  plain_or_secure();
  options.max_connections = 1;
  with_server([&]() -> task<> {
    wrapped peer = co_await client(get("/poll"));
    co_await sleep(1min);
    const time_point start = now();
    peer.abort();
    wrapped next = co_await client(get_hello);
    co_await read_through(next, "hello");
    CHECK(stopped.is_set());
    CHECK(now() - start == 0s);
  });
  CHECK(reports.empty());
}

TEST_CASE_FIXTURE(left_waiting, "a reset is seen behind a large body that nobody reads") {
  with_server([&]() -> task<> {
    wrapped peer = co_await client("GET /poll" + host + "Content-Length: 900000\r\n\r\n" +
                                   std::string(120'000, 'x'));
    co_await sleep(1min);
    peer.abort();
    co_await sleep(2s);
    CHECK(stopped.is_set());
  });
}

TEST_CASE_FIXTURE(served, "a half-closed client is there for as long as it takes what is queued") {
  routes.get("/pausing", [](request&) {
    const auto with_a_pause = []() -> async_generator<std::string> {
      co_yield std::string(120'000, 'x');
      co_await sleep(3s);
      co_yield "last";
    };
    return plain(with_a_pause());
  });
  with_server([&]() -> task<> {
    wrapped peer = co_await client(get("/pausing"));
    co_await peer.shutdown();
    std::string said;
    for (std::array<char, 4000> piece{};;) {
      const std::size_t count = co_await peer.read(piece);
      if (count == 0) break;
      said.append(piece.data(), count);
      co_await sleep(400ms);
    }
    CHECK(said.ends_with("last\r\n0\r\n\r\n"));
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

TEST_CASE_FIXTURE(left_waiting, "watching a client takes nothing from a body that is read late") {
  plain_or_secure();
  const std::string large = test::pattern(300'000);
  with_server([&]() -> task<> {
    wrapped peer = co_await client("GET" + post("/read-then-poll", large + "end").substr(4, 200));
    const std::string rest = post("/read-then-poll", large + "end").substr(204);
    co_await peer.write_all(std::string_view(rest).substr(0, rest.size() - 3));
    for (const char* last : {"e", "n", "d"}) {
      co_await sleep(1100ms);
      co_await peer.write_all(std::string_view(last));
    }
    co_await entered.wait();
    CHECK((content == large + "end"));
    co_await peer.close();
    co_await stopped.wait();
  });
}

TEST_CASE_FIXTURE(left_waiting, "a request that comes during a long handler is not lost") {
  plain_or_secure();
  with_server([&]() -> task<> {
    wrapped peer = co_await client(get("/wait"));
    co_await sleep(5s);
    co_await peer.write_all(post("/text", "next"));
    co_await sleep(5s);
    release.set();
    const std::string said = co_await read_through(peer, "next");
    CHECK(outline(said) == "200 200");
  });
}

TEST_CASE_FIXTURE(left_waiting, "a client that only stops sending gets all that keeps coming") {
  routes.get("/ticks", [](request&) { return plain(ticks(20, 900ms)); });
  routes.get("/brief", [](request&) -> task<response> {
    co_await sleep(900ms);
    co_return plain("done");
  });
  routes.get("/large", [](request&) -> response {
    const auto twice = []() -> async_generator<std::string> {
      for (int i = 0; i < 2; ++i) co_yield std::string(10'000, 'x');
    };
    return plain(twice());
  });
  CHECK(ask(get("/ticks")).ends_with("tick\r\n0\r\n\r\n"));
  CHECK(outline(ask(get("/brief") + get("/brief") + get("/brief"))) == "200 200 200");
  talk(
      [](memory_stream& slow_reader) -> task<> {
        co_await test::write_and_end(slow_reader, get("/large"));
        co_await sleep(1min);
        const std::string said = co_await read_everything(slow_reader);
        CHECK(said.ends_with("x\r\n0\r\n\r\n"));
      },
      4096);

  // What was cut off does not look whole, and nothing behind it is carried out.
  CHECK(ask(get("/events")).ends_with("first\r\n"));
  CHECK(outline(ask(get_hello + get("/poll") + post("/text"))) == "200");
  CHECK(reports.empty());
}

TEST_CASE_FIXTURE(served, "the handler of a POST runs on, and can ask whether it was abandoned") {
  routes.post("/work", [](request& r) -> task<response> {
    const auto first = co_await select(sleep(900ms), r.abandoned());
    if (first.index() == 1) co_return plain("", 500);
    co_await r.abandoned();
    co_await sleep(1min);
    co_return plain(co_await r.body.text());
  });
  const std::string said = ask(post("/work", "one") + post("/work", "two"));
  CHECK(outline(said) == "200 200");
  CHECK(said.ends_with("two"));
}

TEST_CASE_FIXTURE(served, "an error in a handler that is being cancelled is still reported") {
  routes.get("/clumsy", [](request&) -> task<response> {
    co_await finally(test::forever(), test::fail("in the clean-up"));
    co_return plain("");
  });
  CHECK(ask(get("/clumsy")).empty());
  CHECK(reports.size() == 1);
}

TEST_CASE_FIXTURE(left_waiting, "a client that leaves does not hold up a shutdown") {
  options.drain_timeout = 1h;
  with_server([&]() -> task<> {
    wrapped peer = co_await client(get("/poll"));
    co_await sleep(1s);
    server->cancel();
    co_await sleep(5s);
    co_await peer.close();
    co_await test::throws<cancelled>(*server);
  });
  CHECK(took == 7s);
}

TEST_CASE_FIXTURE(left_waiting, "clients that reset are noticed on each poller, among busy ones") {
  routes.post("/nap", [](request& r) -> task<response> {
    co_await sleep(1ms);
    co_return plain(co_await r.body.text());
  });
  const auto stay_busy = [&]() -> task<> {
    wrapped peer = co_await client("");
    for (int i = 0; !stopped.is_set(); ++i) {
      const std::string mark = '<' + std::to_string(i) + '>';
      co_await peer.write_all(post("/nap", mark));
      const std::string said = co_await read_through(peer, ">");
      REQUIRE(said.ends_with(mark));
    }
  };
  const auto leave = [&]() -> task<> {
    co_await sleep(300ms);  // so that the busy ones have been looked at
    wrapped peer = co_await client(get("/poll"));
    co_await entered.wait();
    peer.abort();
  };
  const auto all = [&]() -> task<> {
    entered.reset();
    stopped.reset();
    listener = tcp_listener::bind("127.0.0.1:0");
    where = listener.local_address();
    co_await when_any(http::serve(listener, routes, options),
                      when_all(stay_busy(), stay_busy(), stay_busy(), leave()));
    CHECK(stopped.is_set());
  };
  test::on_each_poller(all, {.procs = 2});
}

}  // namespace
