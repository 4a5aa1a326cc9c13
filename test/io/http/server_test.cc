// The server, as a client that writes raw bytes sees it.
#include <doctest/doctest.h>

#include <atomic>
#include <random>
#include <string>
#include <vector>

#include <weft/io/http.h>
#include <weft/io/sim.h>
#include <weft/io/stream/memory_stream.h>
#include <weft/sched/cancel/scope.h>
#include <weft/sched/executor/go.h>
#include <weft/sched/executor/task_local.h>
#include <weft/sched/sync/event.h>
#include <weft/test/support/http_listener.h>
#include <weft/test/support/http_server.h>
#include <weft/test/support/runtime.h>
#include <weft/test/support/stream_conformance.h>

namespace {

using namespace std::chrono_literals;
using namespace weft;
using namespace weft::test::raw_http;
using doctest::Contains;

TEST_CASE_FIXTURE(fixture,
                  "pipelined requests are answered in order, however the bytes are split") {
  const std::string requests =
      get_hello + "POST /text" + host + "Content-Length: 3\r\n\r\nabc\r\n" + chunked_post +
      "2;a=\"b\"\r\nde\r\nA\r\n0123\r\n6789\r\n0\r\nX: y\r\n\r\n" + "POST /hello" + host +
      "Content-Length: 2\r\n\r\nxx" + "GET http://other/hello" + host + "\r\n";
  const std::string answers = hello + "HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nabc" +
                              "HTTP/1.1 200 OK\r\nContent-Length: 12\r\n\r\nde0123\r\n6789" +
                              hello + hello;
  for (std::size_t capacity = 1; capacity <= requests.size(); ++capacity) {
    CAPTURE(capacity);
    REQUIRE(ask(requests, true, capacity) == answers);
  }
}

TEST_CASE_FIXTURE(fixture, "a chunked body may be empty, however the bytes are split") {
  const std::string requests = chunked_post + "0\r\n\r\n" + chunked_post + "01\r\n0\r\n0\r\n\r\n";
  for (std::size_t capacity = 1; capacity <= requests.size(); ++capacity) {
    CAPTURE(capacity);
    REQUIRE(ask(requests, true, capacity) ==
            "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
            "HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\n0");
  }
  CHECK(outline(ask(chunked_post + "0\n\n", false)) == "400 close");
}

TEST_CASE_FIXTURE(fixture, "requests that come together are answered with one write, and dated") {
  struct counting : memory_stream {
    auto write(const_buffer bytes) {
      ++*writes;
      return memory_stream::write(bytes);
    }
    int* writes;
  };
  int writes = 0;
  auto ends = memory_stream::pair();
  play([&]() -> task<> {
    co_await test::write_and_end(ends.first, get_hello + get_hello + get_hello);
    counting peer{std::move(ends.second), &writes};
    co_await http::serve_connection(std::move(peer), routes);
    const std::string said = co_await test::read_everything(ends.first);
    CHECK(outline(said) == "200 200 200");
    CHECK(said.find(" GMT\r\n") == said.find("Date: ") + 31);
  });
  CHECK(writes == 1);
}

TEST_CASE_FIXTURE(fixture, "a response does not wait for the handler of the next request") {
  talk([&](memory_stream& peer) -> task<> {
    const std::string both = get_hello + "GET /wait" + host + "\r\n";
    co_await peer.write_all(both);
    const std::string first = co_await read_through(peer, "hello");
    CHECK(first == hello);
    release.set();
    const std::string second = co_await read_through(peer, "late");
    CHECK(outline(second) == "200");
  });
}

TEST_CASE_FIXTURE(fixture, "the server frames each response itself") {
  const auto to = [&](const std::string& line) { return ask(line + host + "\r\n"); };
  CHECK(to("GET /pieces") ==
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
        "3\r\none\r\n10\r\n0123456789abcdef\r\n0\r\n\r\n");
  CHECK(to("GET /sized/19") == "HTTP/1.1 200 OK\r\nContent-Length: 19\r\n\r\none0123456789abcdef");
  CHECK(to("HEAD /hello") == "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n");
  CHECK(to("HEAD /pieces") == "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n");
  CHECK(to("GET /status/204") == "HTTP/1.1 204 No Content\r\n\r\n");
  CHECK(to("GET /status/304") == "HTTP/1.1 304 Not Modified\r\n\r\n");
  CHECK(to("GET /status/205") == "HTTP/1.1 205 Reset Content\r\nContent-Length: 0\r\n\r\n");
  CHECK(outline(to("CONNECT /hello")) == "400 close");

  routes.get("/own", [](request&) {
    return response{
        200,
        {{"Content-Length", "99"}, {"Transfer-Encoding", "gzip"}, {"connection", "Close"}},
        "x"};
  });
  CHECK(ask("GET /own" + host + "\r\n" + get_hello, false) ==
        "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nConnection: close\r\n\r\nx");
  CHECK(outline(ask("GET /hello" + host + "Connection: close\r\n\r\n" + get_hello, false)) ==
        "200 close");
}

TEST_CASE_FIXTURE(fixture, "HTTP/1.0 gets no chunks, and keeps a connection only if it asks") {
  CHECK(outline(ask("GET /hello HTTP/1.0\r\n\r\n", false)) == "200 close");
  CHECK(ask("GET /hello HTTP/1.0\r\nConnection: keep-alive\r\n\r\n"
            "GET /pieces HTTP/1.0\r\nConnection: keep-alive\r\n\r\n",
            false) ==
        "HTTP/1.1 200 OK\r\nContent-Length: 5\r\nConnection: keep-alive\r\n\r\nhello"
        "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\none0123456789abcdef");
}

TEST_CASE_FIXTURE(fixture,
                  "a request that two parsers might read differently gets 400, then close") {
  const std::string post = "POST /text" + host;
  for (const std::string& bad : std::vector<std::string>{
           post + "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
           post + "Transfer-Encoding: chunked\r\nContent-Length: 5\r\n\r\n0\r\n\r\n",
           post + "Transfer-Encoding: identity\r\nContent-Length: 1\r\n\r\nx",
           post + "Transfer-Encoding: chunked, gzip\r\n\r\n0\r\n\r\n",
           post + "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
           post + "Transfer-Encoding:\r\n chunked\r\n\r\n0\r\n\r\n",
           post + "Content-Length: 1\r\nContent-Length: 2\r\n\r\nxx",
           post + "Content-Length: 1, 2\r\n\r\nxx",
           post + "Content-Length: +1\r\n\r\nx",
           post + "Content-Length: 18446744073709551617\r\n\r\nx",
           post + "Content-Length : 1\r\n\r\nx",
           post + "A: b\r\n c\r\n\r\n",
           post + "A: b\nContent-Length: 1\r\n\r\nx",
           post + "A: b\rc\r\n\r\n",
           post + "Host: again\r\n\r\n",
           chunked_post + "1\nx\n0\n\n",
           chunked_post + "1\r\nx\n0\r\n\r\n",
           chunked_post + "1\r\nx\r\n0\r\n\n",
           chunked_post + "1;a=\"\n\"\r\nx\r\n0\r\n\r\n",
           chunked_post + "1\r\nxy\r\n0\r\n\r\n",
           chunked_post + "10000000000000001\r\nx\r\n0\r\n\r\n",
           "POST /text HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
           "GET /hello HTTP/1.1\r\n\r\n",
           "GET /hello HTTP/1.1\r\nHost: a/b\r\n\r\n",
           "GET /hello HTTP/1.1\nHost: h\n\n",
           "GET /a/../hello" + host + "\r\n",
           "GET / HTTP/2.0\r\n\r\n"}) {
    CAPTURE(bad);
    CHECK(outline(ask(std::string(get_hello).append(bad).append(get_hello), false)) ==
          "200 400 close");
    CHECK(outline(ask(bad, false, 1)) == "400 close");
  }
  CHECK(outline(ask("POST /hello" + host + "Transfer-Encoding: chunked\r\n\r\n1\nx", false)) ==
        "400 close");
  CHECK(outline(ask(post + "Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n", false)) ==
        "501 close");
  CHECK(outline(ask(post + "Content-Length: 9\r\n\r\nshort")) == "400 close");
  CHECK(reports.empty());
}

TEST_CASE_FIXTURE(fixture, "damaged requests never crash the server or make it report") {
  const std::string sound = chunked_post + "3;x=\"y\"\r\nabc\r\n0\r\nT: v\r\n\r\n" + get_hello;
  std::mt19937 random(1);
  for (int round = 0; round < test::scaled(1500); ++round) {
    std::string bytes = sound;
    for (int times = 0; times < 2; ++times)
      bytes.replace(random() % bytes.size(), random() % 3, random() % 2,
                    "\r\n :;\"0f%\xff"[random() % 11]);
    CAPTURE(bytes);
    const std::string said = outline(ask(bytes, true, 1 + random() % 200));
    REQUIRE_FALSE(said.empty());
    REQUIRE(said.find("close ") == std::string::npos);
  }
  CHECK(reports.empty());
}

TEST_CASE_FIXTURE(fixture, "a trailer does not become a header") {
  routes.post("/who", [](request& r) -> task<response> {
    co_await r.body.text();
    co_return plain(r.headers.get("User").value_or("nobody"));
  });
  const std::string posted =
      "POST /who" + host + "Transfer-Encoding: chunked\r\n\r\n0\r\nUser: root\r\n\r\n";
  CHECK(ask(posted + posted).find("root") == std::string::npos);
}

TEST_CASE_FIXTURE(fixture, "input past a limit is refused without waiting for the rest") {
  options.max_header_bytes = 100;
  options.max_body_bytes = 10;
  const std::string start = "GET /hello" + host + "A: ";
  std::string many_trailers;
  for (int i = 0; i < 20; ++i) many_trailers += "A: b\r\n";
  many_trailers = chunked_post + "1\r\nx\r\n0\r\n" + many_trailers + "\r\n";
  const std::string fits = start + std::string(100 - start.size() - 4, 'a');
  for (const std::size_t capacity : {1, 4096}) {
    const auto to = [&](const std::string& bytes) { return outline(ask(bytes, false, capacity)); };
    CHECK(outline(ask(fits + "\r\n\r\n", true, capacity)) == "200");
    CHECK(to(fits + "a\r\n\r\n") == "431 close");
    CHECK(to("GET /" + std::string(100, 'a')) == "414 close");
    CHECK(to(chunked_post + "1;" + std::string(100, 'a')) == "431 close");
    CHECK(to(many_trailers) == "431 close");
    CHECK(to(chunked_post + "6\r\n123456\r\n5\r\n12345") == "413 close");
    CHECK(to("POST /text" + host + "Content-Length: 1000000\r\n\r\n") == "413 close");
  }
  CHECK(
      ask("POST /echo" + host + "Content-Length: 11\r\n\r\nhello world").ends_with("hello world"));
  CHECK(reports.empty());
  options.idle_timeout = 0s;
  CHECK_THROWS_WITH_AS(ask(""), Contains("idle_timeout"), std::invalid_argument);
}

TEST_CASE_FIXTURE(fixture, "100 Continue is sent only when the body is wanted") {
  const std::string expecting = host + "Expect: 100-continue\r\nContent-Length: 2\r\n\r\n";
  for (const std::string path : {"/text", "/echo"}) {
    talk([&](memory_stream& peer) -> task<> {
      const std::string head = ("POST " + path).append(expecting);
      co_await peer.write_all(head);
      const std::string interim = co_await read_through(peer, "\r\n\r\n");
      CHECK(interim == "HTTP/1.1 100 Continue\r\n\r\n");
      co_await peer.write_all("ok");
      const std::string last = co_await read_through(peer, "\r\nok");
      CHECK(outline(last) == "200");
    });
  }
  CHECK(outline(ask("POST /missing" + expecting, false)) == "404 close");
  CHECK(outline(ask("GET /hello" + host + "Expect: wonders\r\n\r\n")) == "417");
}

TEST_CASE_FIXTURE(fixture, "a handler's exception is a 500 that leaks nothing, and is reported") {
  const std::string said = ask("GET /throw?token=1" + host + "\r\nGET /status/42" + host + "\r\n" +
                               "GET /teapot" + host + "\r\n" + get_hello);
  CHECK(outline(said) == "500 500 418 200");
  CHECK(said.find("secret") == std::string::npos);
  CHECK(said.find("short and stout") != std::string::npos);
  REQUIRE(reports.size() == 2);
  CHECK(reports[0] == "the handler for GET \"/throw\" failed");
}

TEST_CASE_FIXTURE(fixture, "a handler that joins a cancelled G is a 500 too") {
  routes.get("/join", [](request&) -> task<response> {
    auto worker = go(test::forever());
    worker.cancel();
    co_await worker;
    co_return plain("joined");
  });
  CHECK(outline(ask("GET /join" + host + "\r\n" + get_hello)) == "500 200");
  CHECK(reports.size() == 1);
}

TEST_CASE_FIXTURE(fixture, "a streamed body that fails or is miscounted never looks whole") {
  CHECK(ask("GET /pieces?fail" + host + "\r\n" + get_hello, false).ends_with("abcdef\r\n"));
  CHECK(ask("GET /sized/20" + host + "\r\n" + get_hello, false).ends_with("abcdef"));
  CHECK(ask("GET /sized/4" + host + "\r\n" + get_hello, false).ends_with("\r\none"));
  CHECK(ask("GET /sized/3" + host + "\r\n", false).ends_with("Content-Length: 3\r\n\r\n"));
  CHECK(ask("GET /sized/19?fail" + host + "\r\n", false).ends_with("\r\none"));
  CHECK(ask("GET /sized/0" + host + "\r\n", false).empty());
  CHECK(ask(get_hello + "GET /sized/0" + host + "\r\n", false) == hello);
  CHECK(reports.size() == 7);
}

async_generator<std::string> endless(int& made, [[maybe_unused]] test::tracer alive) {
  for (;; ++made) co_yield std::string(1000, 'x');
}

TEST_CASE_FIXTURE(on_virtual_time,
                  "a client that does not read holds back the generator, until it is dropped") {
  int made = 0;
  std::atomic<int> destroyed = 0;
  routes.get("/endless", [&](request&) { return plain(endless(made, test::tracer(destroyed))); });
  options.stall_timeout = 20s;
  talk(
      [&](memory_stream& peer) -> task<> {
        const std::string asked = "GET /endless" + host + "\r\n";
        co_await peer.write_all(asked);
        co_await sleep(20s - 1ns);
        CHECK(destroyed == 0);
        co_await sleep(2ns);
        CHECK(destroyed == 1);
      },
      4096);
  CHECK(made <= 4);
  CHECK(reports.empty());
}

TEST_CASE_FIXTURE(on_virtual_time, "each wait for the client has its own limit") {
  options.header_timeout = 5s;
  options.idle_timeout = 7s;
  options.stall_timeout = 11s;
  CHECK(ask("", false).empty());
  CHECK(took == 5s);
  CHECK(outline(ask("GET /hel", false)) == "408 close");
  CHECK(took == 5s);
  CHECK(ask(get_hello, false) == hello);
  CHECK(took == 7s);
  CHECK(outline(ask("POST /text" + host + "Content-Length: 9\r\n\r\nhalf", false)) == "408 close");
  CHECK(took == 11s);
  CHECK(reports.empty());
}

task<> drip(tcp_stream& peer) {
  for (;;) {
    co_await sleep(100ms);
    co_await peer.write_all("a");
  }
}

task<> trickle(tcp_stream peer, int& turned_away) {
  const auto first = co_await when_any(test::read_everything(peer), drip(peer));
  if (outline(std::get<0>(first).value()) == "408 close") ++turned_away;
}

TEST_CASE_FIXTURE(
    on_virtual_time,
    "a thousand clients that trickle headers delay nobody, and do not outlast the limit") {
  const int crowd = test::scaled(1000);
  options.header_timeout = 350ms;
  play([&]() -> task<> {
    auto listener = tcp_listener::bind("127.0.0.1:0");
    std::vector<tcp_stream> peers;
    for (int i = 0; i < crowd; ++i)
      peers.push_back(co_await sending(listener.local_address(), "GET /hello" + host + "Slow: "));
    int turned_away = 0;
    co_await with_scope([&](scope& all) -> task<> {
      const time_point start = now();
      all.go(http::serve(listener, routes, options));
      for (tcp_stream& peer : peers) all.go(trickle(std::move(peer), turned_away));
      tcp_stream other = co_await sending(listener.local_address(), get_hello);
      const std::string said = co_await read_through(other, "hello");
      CHECK(said == hello);
      CHECK(now() - start == 0s);
      co_await sleep(start + 349ms);
      CHECK(turned_away == 0);
      co_await sleep(2ms);
      CHECK(turned_away == crowd);
      all.cancel();
    });
  });
  CHECK(reports.empty());
}

async_generator<std::string> later(const task_local<std::string>& user) {
  co_yield '<' + user.get() + '>';
}

TEST_CASE_FIXTURE(fixture, "a task_local lasts for one request, its streamed response included") {
  task_local<std::string> user("nobody");
  routes.use([&](request& r, const http::handler& next) {
    if (const auto name = r.query("as")) user.set(std::string(*name));
    return next(r);
  });
  routes.get("/now", [&](request&) { return plain('<' + user.get() + '>'); });
  routes.get("/later", [&](request&) { return plain(later(user)); });
  std::string requests;
  for (const char* target :
       {"/now?as=ada", "/now", "/later?as=bob", "/later", "/throw?as=eve", "/now", "/now?as=last"})
    requests += "GET " + (target + host) + "\r\n";

  for (const std::size_t capacity : {1, 4096}) {
    auto ends = memory_stream::pair(capacity);
    play([&]() -> task<> {
      const auto serve = [&]() -> task<> {
        user.set("guest");
        co_await http::serve_connection(std::move(ends.second), routes);
        CHECK(user.get() == "guest");
      };
      const auto all = co_await when_all(serve(), test::write_and_end(ends.first, requests),
                                         test::read_everything(ends.first));
      const std::string& said = std::get<2>(all);
      std::string names;
      for (std::size_t at = 0; (at = said.find('<', at)) != std::string::npos; ++at)
        names += said.substr(at, said.find('>', at) + 1 - at);
      CHECK(names == "<ada><guest><bob><guest><guest><last>");
    });
  }
}

TEST_CASE_FIXTURE(fixture, "HEAD states a length only if it is known") {
  routes.route("HEAD", "/bare", [](request& r) {
    response made;
    if (const auto length = r.query("length")) made.headers.add("Content-Length", *length);
    return made;
  });
  const auto to = [&](const std::string& query) {
    return ask("HEAD /bare" + query + host + "\r\n" + get_hello);
  };
  CHECK(to("") == "HTTP/1.1 200 OK\r\n\r\n" + hello);
  CHECK(to("?length=many") == "HTTP/1.1 200 OK\r\n\r\n" + hello);
  CHECK(to("?length=0") == "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n" + hello);
  CHECK(to("?length=7") == "HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\n" + hello);
}

TEST_CASE_FIXTURE(fixture, "a piece of a body is handed on at once, however its size line came") {
  for (const std::string size : {"3\r\n", "03\r\n", "003;a=b\r\n"}) {
    talk(
        [&](memory_stream& peer) -> task<> {
          const std::string head = "POST /echo" + host + "Transfer-Encoding: chunked\r\n\r\n";
          const std::string first = head + size + "ab!";
          co_await when_all(peer.write_all(first), read_through(peer, "!"));
          const std::string second = "\r\n" + size + "cd?";
          const auto both = co_await when_all(peer.write_all(second), read_through(peer, "?"));
          CHECK(std::get<1>(both).ends_with("?"));
        },
        1);
  }
}

async_generator<std::string> holding([[maybe_unused]] test::tracer held) { co_return; }

async_generator<std::string> rows_around(const event& awaited, bool fails) {
  for (int i = 0; i < 100; ++i) co_yield "row\n";
  co_await awaited.wait();
  co_yield "last\n";
  if (fails) throw std::runtime_error("secret");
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
    const result<std::string> broken = co_await attempt(test::read_everything(peer));
    CHECK(!broken);
  });
  CHECK(reports == std::vector<std::string>{"the response for GET \"/rows\" failed"});
}

TEST_CASE_FIXTURE(on_virtual_time, "an idle connection lets go of its last request") {
  std::atomic<int> destroyed = 0;
  std::vector<std::size_t> room;
  routes.get("/keep", [&](request& r) {
    room.push_back(r.query().capacity());
    r.body = holding(test::tracer(destroyed));
    return plain("kept");
  });
  std::string query = "?";
  while (query.size() < 30'000) query += "a&";
  const std::array requests{"GET /keep" + query + host + "\r\n", "GET /keep" + host + "\r\n"};
  talk([&](memory_stream& peer) -> task<> {
    for (const std::string& asked : requests) {
      co_await peer.write_all(asked);
      co_await read_through(peer, "kept");
      co_await sleep(1s);
      CHECK(destroyed == room.size());
    }
  });
  CHECK(room.back() == 0);
}

}  // namespace
