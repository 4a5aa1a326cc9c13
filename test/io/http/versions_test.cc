// What handlers and callers can count on in HTTP/1.1 and HTTP/2 alike.
#include <doctest/doctest.h>

#include <string>
#include <vector>

#include <weft/test/support/http_site.h>
#include <weft/test/support/on_exit.h>
#include <weft/test/support/pattern.h>

namespace {

using namespace weft;
using namespace test::raw_http;
using http::client_response;

TEST_CASE_FIXTURE(site, "the same handlers give the same answers") {
  in_each_version();
  options.max_body_bytes = 500'000;
  routes.get("/who/{name}", [](request& asked) {
    return plain(std::string(asked.route()) + ' ' + std::string(asked.cookie("b").value_or("")) +
                 ' ' + std::string(*asked.headers.get("Host")));
  });
  visit([&]() -> task<> {
    const http::headers fields{{"Cookie", "a=1"}, {"Cookie", "b=2"}, {"Host", "site"}};
    CHECK(co_await text_of(fetch("/who/x", fields)) == "/who/{name} 2 site");
    const client_response head = co_await web.head(url("/hello"));
    CHECK(head.version == (uses_http2() ? http::version::v2 : http::version::v1_1));
    CHECK(head.headers.get("Content-Length") == "5");
    CHECK(co_await text_of(fetch("/pieces")) == "one0123456789abcdef");
    CHECK(co_await text_of(fetch("/status/304")) == "");
    CHECK(co_await text_of(fetch("/teapot")) == "short and stout\n");
    const std::string large = test::pattern(400'000);
    CHECK((co_await text_of(submit("/text", large)) == large));
    CHECK((co_await text_of(submit("/echo", cut_up(large, 7001))) == large));
    CHECK((co_await submit("/text", cut_up(large + large, 7001))).status == 413);
    const http::headers heavy{{"A", std::string(40'000, 'a')}};
    CHECK((co_await fetch("/hello", heavy)).status == 431);
    CHECK(reports.empty());

    CHECK((co_await fetch("/throw")).status == 500);
    for (const char* const broken : {"/pieces?fail", "/sized/18", "/sized/20"})
      CHECK_FALSE(co_await attempt(text_of(fetch(broken))));
    CHECK(reports.size() == 4);
  });
}

TEST_CASE_FIXTURE(site, "bodies flow both ways at once, and end in trailers") {
  in_each_version();
  routes.post("/shout", [](request& asked) {
    return plain(
        http::body::with_trailers([&](http::headers& last) -> async_generator<std::string> {
          buffered_reader lines(asked.body.reader());
          while (const auto line = co_await lines.read_line()) co_yield *line + '!';
          last.add("Seen", *asked.body.trailers().get("Sent"));
        }));
  });
  routes.post("/relay", [this](request& asked) { return submit("/shout", std::move(asked.body)); });
  visit([&]() -> task<> {
    for (const char* const target : {"/shout", "/relay"}) {
      channel<std::string> said(1);
      const auto say = [said](http::headers& last) mutable -> async_generator<std::string> {
        while (auto line = co_await said.recv()) co_yield *line;
        last.add("Sent", "two");
      };
      client_response got = co_await submit(target, http::body::with_trailers(say));
      buffered_reader heard(got.body.reader());
      for (const std::string word : {"ping", "pong"}) {
        co_await said.send(word + '\n');
        CHECK(co_await heard.read_exact(5) == word + '!');
      }
      said.close();
      CHECK(co_await heard.read_to_end() == "");
      CHECK(got.body.trailers().get("Seen") == "two");
    }
  });
  CHECK(reports.empty());
}

TEST_CASE_FIXTURE(site, "a reader that pauses holds back the writer, through a proxy too") {
  in_each_version();
  routes.post("/relay", [this](request& asked) { return submit("/echo", std::move(asked.body)); });
  std::size_t made = 0;
  visit([&]() -> task<> {
    client_response got = co_await submit("/relay", flood(made));
    auto heard = got.body.chunks();
    for (std::size_t size = 0; size < 300'000;) size += (co_await heard.next())->size();
    co_await sleep(5s);
    const std::size_t held_at = made;
    CHECK(co_await text_of(fetch("/hello")) == "hello");
    co_await sleep(5s);
    CHECK(made == held_at);
    CHECK(made < 20'000'000);
  });
}

TEST_CASE_FIXTURE(site,
                  "a body that a handler passed on is read after its response, or called in") {
  in_each_version();
  options.stall_timeout = 10s;
  std::optional<join_handle<std::string>> reader;
  std::optional<http::body> kept;
  routes.post("/later", [&](request& asked) {
    reader = go(asked.body.text());
    return plain("accepted", 202);
  });
  routes.post("/never", [&](request& asked) {
    kept = std::move(asked.body);
    return plain("accepted", 202);
  });
  visit([&]() -> task<> {
    CHECK(co_await text_of(submit("/later", http::body(ticks(3, 1s), 12))) == "accepted");
    CHECK(co_await *reader == "tickticktick");
    CHECK(co_await text_of(submit("/never", ticks(3, 1s))) == "accepted");
    co_await sleep(1min);
    CHECK((co_await attempt(kept->text())).error() == http::errc::truncated);
  });
}

TEST_CASE_FIXTURE(site, "an upload that fails is never taken for whole, and its error is seen") {
  in_each_version();
  const auto failing = []() -> async_generator<std::string> {
    co_yield "half";
    co_await sleep(1s);
    throw std::runtime_error("the source failed");
  };
  visit([&]() -> task<> {
    for (const char* const target : {"/text", "/echo"}) {
      const auto got = co_await attempt(text_of(submit(target, failing())));
      CHECK(got.failure().message() == "the source failed");
    }
    CHECK(reports.empty());
  });
}

TEST_CASE_FIXTURE(site, "a client that leaves cancels a GET, and is only noticed by a POST") {
  in_each_version();
  std::string seen;
  routes.any("/long", [&](request& asked) -> task<response> {
    const test::on_exit note([&] { seen += asked.method(); });
    co_await asked.abandoned();
    co_await sleep(1s);
    seen += " finished ";
    co_return plain("");
  });
  visit([&]() -> task<> {
    CHECK_FALSE(co_await attempt(timeout(1s, fetch("/long"))));
    co_await sleep(5s);
    CHECK_FALSE(co_await attempt(timeout(1s, submit("/long", ""))));
    co_await sleep(5s);
  });
  CHECK(seen == "GET finished POST");
  CHECK(reports.empty());
}

TEST_CASE_FIXTURE(site, "on_response sees every request once, with what became of it") {
  in_each_version();
  std::vector<std::string> log;
  options.on_response = [&](const request& asked, const http::response_record& did) {
    log.push_back(std::string(asked.route()) + ' ' + std::to_string(did.status) + ' ' +
                  std::to_string(did.bytes) + ' ' + std::to_string(did.duration / 1s) +
                  (did.is_whole ? "" : " cut"));
    if (did.status == 418) throw std::runtime_error("the log is full");
  };
  routes.get("/ticks", [](request&) { return plain(ticks(3, 1s)); });
  visit([&]() -> task<> {
    for (const char* const target : {"/hello", "/none", "/ticks", "/teapot", "/pieces?fail"})
      (void)co_await attempt(text_of(fetch(target)));
    (void)co_await attempt(timeout(500ms, fetch("/wait")));
    co_await sleep(5s);
  });
  CHECK(log.back().starts_with("/wait 499 0 "));
  log.pop_back();
  CHECK(log == std::vector<std::string>{"/hello 200 5 0", " 404 10 0", "/ticks 200 12 3",
                                        "/teapot 418 16 0", "/pieces 200 19 0 cut"});
  CHECK(reports.size() == 2);
}

TEST_CASE_FIXTURE(site, "on_response counts what was sent of a response whose client left") {
  constexpr std::size_t size = 20'000'000;
  http::response_record last{};
  options.on_response = [&](const request&, const http::response_record& did) { last = did; };
  routes.get("/large", [](request& asked) {
    std::string all(size, 'x');
    return plain(asked.query("streamed") ? http::body(cut_up(std::move(all), size))
                                         : std::move(all));
  });
  with_server([&]() -> task<> {
    for (const char* const target : {"/large", "/large?streamed"}) {
      wrapped peer = co_await client(get(target));
      co_await buffered_reader(peer).read_exact(100'000);
      peer.abort();
      co_await sleep(5s);
      CHECK((last.bytes > 90'000 && last.bytes < size / 2 && !last.is_whole));
    }
    wrapped uploader = co_await client("POST /text" + host + "Content-Length: 9\r\n\r\nhalf");
    co_await sleep(1s);
    uploader.abort();
    co_await sleep(1s);
    CHECK((last.status == 499 && last.bytes == 0));
  });
}

TEST_CASE_FIXTURE(site, "errors that mean a response reach outer middleware as that response") {
  in_each_version();
  options.max_body_bytes = 3;
  routes.use([](request& asked, const http::handler& next) -> task<response> {
    result<response> made = co_await attempt(next(asked));
    response answer = made ? std::move(*made) : http::response_for(made.exception());
    answer.headers.add("Came-As", made ? "response" : "exception");
    co_return answer;
  });
  routes.use([](request& asked, const http::handler& next) -> task<response> {
    co_return co_await timeout(1s, next(asked));
  });
  visit([&]() -> task<> {
    const auto outline = [](const client_response& got) {
      return std::to_string(got.status) + ' ' + std::string(*got.headers.get("Came-As"));
    };
    CHECK(outline(co_await fetch("/teapot")) == "418 response");
    CHECK(outline(co_await submit("/text", "long")) == "413 response");
    CHECK(outline(co_await fetch("/wait")) == "504 response");
    CHECK(outline(co_await fetch("/throw")) == "500 exception");
  });
  CHECK(reports.empty());
}

async_generator<http::server_event> news(std::string type) {
  co_yield {"one\r\nevent: forged\n\n", type, "7", 3s};
  co_await test::forever();
}

TEST_CASE_FIXTURE(site,
                  "events cannot be forged, beat while quiet, and end when the server drains") {
  in_each_version();
  routes.use(http::compress());
  routes.get("/news", [](request& asked) {
    return http::events(asked, news(std::string(*asked.query("type"))), {.heartbeat = 10s});
  });
  visit([&]() -> task<> {
    CHECK_FALSE(co_await attempt(text_of(fetch("/news?type=a%0Adata:b"))));
    CHECK(reports.size() == 1);
    auto all = go(text_of(fetch("/news?type=flash")));
    co_await sleep(25s);
    server->cancel();
    CHECK(co_await timeout(1s, all) ==
          "event: flash\nid: 7\nretry: 3000\ndata: one\ndata: event: forged\ndata: \ndata: \n\n"
          ":\n\n:\n\n");
  });
}

TEST_CASE_FIXTURE(site, "events end whole when the server drains while their client is behind") {
  in_each_version();
  const auto endless = []() -> async_generator<http::server_event> {
    const http::server_event each{std::string(5000, 'x')};
    for (;;) co_yield each;
  };
  routes.get("/news", [&](request& asked) { return http::events(asked, endless()); });
  visit([&]() -> task<> {
    client_response got = co_await fetch("/news");
    co_await sleep(1s);
    server->cancel();
    co_await sleep(1s);
    CHECK((co_await got.body.text()).size() % 5008 == 0);
  });
}

TEST_CASE_FIXTURE(site, "a connection that was promised is kept, whatever is left of the upload") {
  routes.post("/early", [](request&) { return plain(ticks(1, 0s)); });
  with_server([&]() -> task<> {
    wrapped peer = co_await client(post("/early", std::string(500'000, 'x')) + get("/hello"));
    co_await peer.shutdown();
    CHECK((co_await buffered_reader(peer).read_to_end()).ends_with("hello"));
  });
}

TEST_CASE_FIXTURE(site, "a server that drains answers what is under way, and takes no more") {
  in_each_version();
  routes.get("/until", [](request& asked) -> task<response> {
    co_await asked.draining();
    co_await sleep(3s);
    co_return plain("last");
  });
  visit([&]() -> task<> {
    auto slow = go(text_of(fetch("/until")));
    co_await sleep(1s);
    server->cancel();
    co_await sleep(2s);
    CHECK((co_await attempt(fetch("/hello"))).error() == std::errc::connection_refused);
    CHECK(co_await slow == "last");
    co_await sleep(1s);
    CHECK(server->done());
  });
}

TEST_CASE("fibers and plain threads send and read large bodies, on two Ps") {
  const std::string large = test::pattern(static_cast<std::size_t>(test::scaled(12'000'000)));
  auto listener = tcp_listener::bind("127.0.0.1:0");
  const std::string url = "http://" + listener.local_address().to_string();
  runtime gs({.procs = 2});
  gs.go(http::serve(listener, [](request& asked) {
    return http::text(asked.method() == "GET" ? std::to_string(asked.peer().port())
                                              : std::move(asked.body));
  }));
  for (const auto use : {http::http2_use::never, http::http2_use::prior_knowledge}) {
    const http::client web({.http2 = use});
    const auto echo = [&](const std::string& sent) {
      client_response got = wait(web.post(url, "text/plain", sent));
      CHECK((wait(got.body.text()) == sent));
    };
    const std::string port = wait(text_of(web.get(url)));
    echo(large);
    CHECK(wait(text_of(web.get(url))) == port);
    std::vector<join_handle<>> fibers;
    for (std::size_t i = 0; i < 30; ++i)
      fibers.push_back(gs.go_fiber(echo, large.substr(i, i * i * 99)));
    for (join_handle<>& each : fibers) wait(each);
  }
}

}  // namespace
