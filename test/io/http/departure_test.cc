// What becomes of a handler and its response when the client goes away, or only seems to.
#include <doctest/doctest.h>

#include <array>
#include <string>

#include <weft/io/http.h>
#include <weft/io/sim/doctest.h>
#include <weft/test/support/http_listener.h>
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

// Work that waits for ever, and says when it was stopped.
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
