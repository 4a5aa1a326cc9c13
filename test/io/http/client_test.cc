// The client, against weft's server and against scripted ones.
#include <doctest/doctest.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include <weft/io/http.h>
#include <weft/io/sim/doctest.h>
#include <weft/sched/cancel/scope.h>
#include <weft/sched/executor/go.h>
#include <weft/sched/sync/event.h>
#include <weft/test/support/certificates.h>
#include <weft/test/support/on_exit.h>
#include <weft/test/support/process.h>
#include <weft/test/support/runtime.h>
#include <weft/test/support/stream_conformance.h>

namespace {

using namespace std::chrono_literals;
using namespace weft;
using http::client_request;
using http::client_response;
using http::request;
using http::response;

const std::string fine = "HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nfine";

async_generator<std::string> in_pieces(std::string all) {
  for (std::size_t at = 0; at < all.size(); at += 50'000) co_yield all.substr(at, 50'000);
}

async_generator<std::string> unending(std::chrono::milliseconds pause) {
  for (;;) {
    co_yield std::string(10'000, 'x');
    co_await sleep(pause);
  }
}

// It never suspends, and each piece takes at least `each` to make.
async_generator<std::string> laborious(std::chrono::milliseconds each, std::atomic<int>& made) {
  while (made < 50) {
    std::this_thread::sleep_for(each);
    ++made;
    co_yield "x";
  }
}

task<response> describe(request& asked) {
  std::string said = std::string(asked.method()) + ' ' + co_await asked.body.text();
  for (const char* name : {"Authorization", "Cookie", "X-Key", "Accept", "Content-Type"})
    if (asked.headers.contains(name)) said.append(" ").append(name);
  co_return http::text(said);
}

task<std::string> text_of(task<client_response> call) {
  client_response got = co_await call;
  co_return co_await got.body.text();
}

// False at the end of the stream.
task<bool> skip_head(tcp_stream& peer) {
  std::string got;
  for (std::array<char, 1> byte{}; !got.ends_with("\r\n\r\n"); got += byte[0]) {
    const std::size_t count = co_await peer.read(byte);
    if (count == 0) co_return false;
  }
  co_return true;
}

// Servers run on threads of their own, so that a test can be plain code.
struct fixture {
  fixture() {
    routes.any("/describe", describe)
        .get("/port", [](request& r) { return http::text(std::to_string(r.peer().port())); })
        .get("/tls", [](request& r) { return http::text(r.tls() ? r.tls()->cipher : "none"); })
        .post("/echo", [](request& r) { return http::text(std::move(r.body)); })
        .get("/large", [](request&) { return http::text(in_pieces(test::pattern(300'000))); })
        .get("/unending", [](request&) { return http::text(unending(1ms)); })
        .get("/loop", [](request&) { return http::redirect("loop"); })
        .any("/to/{status}", [](request& r) {
          return http::redirect(*r.query("url"), std::stoi(std::string(r.param("status"))));
        });
  }

  // Each gives the origin.
  std::string serve(const http::server_options& settings = {}) {
    return start(settings.tls ? "https://" : "http://",
                 [settings, served = routes](tcp_listener& on) {
                   return http::serve(on, served, settings);
                 });
  }
  std::string script(const std::function<task<>(tcp_stream)>& talk) {
    return start("http://", [talk](tcp_listener& on) { return on.serve(talk); });
  }
  std::string saying(const std::string& bytes, bool then_closes = true) {
    return script([bytes, then_closes](tcp_stream peer) -> task<> {
      co_await skip_head(peer);
      co_await peer.write_all(bytes);
      if (!then_closes) co_await test::read_everything(peer);
    });
  }
  std::string start(const std::string& scheme, std::function<task<>(tcp_listener&)> server) {
    auto listener = tcp_listener::bind("127.0.0.1:0");
    const std::string origin = scheme + listener.local_address().to_string();
    gs.go([server, listener = std::move(listener)]() mutable { return server(listener); });
    return origin;
  }

  std::string text(task<client_response> call) { return gs.run(text_of(std::move(call))); }
  std::error_code error(task<client_response> call) {
    return gs.run([&] { return attempt(text_of(std::move(call))); }).error();
  }

  std::atomic<int> count = 0;
  event closed;
  http::router routes;
  runtime gs{{.procs = 2, .on_error = [](std::string_view, auto&&) {}}};
  http::client web;
};

http::server_options secured() {
  return {.tls = tls_server(test::localhost_certificate().identity())};
}
http::client_options trusting() {
  return {.tls = tls_client({.trusted = test::test_authority().public_part()})};
}

TEST_CASE_FIXTURE(fixture, "a connection is used again once its body has been read, over TLS too") {
  http::client_options options = trusting();
  options.http2 = http::http2_use::never;
  web = http::client(options);
  for (const std::string& origin : {serve(), serve(secured())}) {
    CAPTURE(origin);
    const std::string port = text(web.get(origin + "/port"));
    CHECK((text(web.get(origin + "/large")) == test::pattern(300'000)));
    CHECK(text(web.head(origin + "/large")).empty());
    CHECK(text(web.post(origin + "/describe", "text/plain", "x")) == "POST x Content-Type");
    CHECK((text(web.get(origin + "/tls")) == "none") == origin.starts_with("http:"));
    CHECK(text(web.get(origin + "/port")) == port);

    CHECK(gs.run(web.get(origin + "/unending")).ok());
    CHECK(text(web.get(origin + "/port")) != port);
  }
}

TEST_CASE_FIXTURE(fixture, "the pool can be turned off") {
  const std::string url = serve() + "/port";
  for (const http::client& each :
       {http::client({.max_idle_per_origin = 0}), http::client({.idle_timeout = 0s})})
    CHECK(text(each.get(url)) != text(each.get(url)));
}

// Gives the address of a server that lasts as long as the simulation.
std::string simulated_server(const std::function<task<>(tcp_stream)>& talk) {
  auto listener = tcp_listener::bind("127.0.0.1:0");
  const std::string where = listener.local_address().to_string();
  go([talk, listener = std::move(listener)]() mutable { return listener.serve(talk); });
  return where;
}

WEFT_SIM_TEST_CASE("the pool forgets what has been idle too long", .sim = {.seeds = 5}) {
  // Each connection answers with a number of its own.
  const std::string url =
      "http://" + simulated_server([made = std::make_shared<int>()](tcp_stream peer) -> task<> {
        const std::string answer =
            "HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\n" + std::to_string(++*made);
        for (;;) {
          const bool asked = co_await skip_head(peer);
          if (!asked) co_return;
          co_await peer.write_all(answer);
        }
      });
  const http::client web({.idle_timeout = 20s});
  std::string used;
  for (const auto pause : {0ms, 19'999ms, 19'999ms, 20'001ms}) {
    co_await sleep(pause);
    used += co_await text_of(web.get(url));
  }
  CHECK(used == "1112");
}

TEST_CASE_FIXTURE(fixture, "by default only the system's roots are trusted") {
  CHECK(error(web.get(serve(secured()) + "/port")) == tls_errc::untrusted);
}

TEST_CASE_FIXTURE(fixture, "many Gs share a client, and each gets its own answer") {
  const std::string url = serve() + "/echo";
  const auto ask = [&](int id) -> task<> {
    for (int i = 0; i < 20; ++i) {
      const std::string sent = std::to_string(id * 100 + i);
      const std::string got = co_await text_of(web.post(url, "text/plain", sent));
      if (got == sent) ++count;
    }
  };
  std::vector<task<>> all;
  for (int id = 0; id < 16; ++id) all.push_back(ask(id));
  gs.run([&] { return when_all(std::move(all)); });
  CHECK(count == 320);
}

TEST_CASE_FIXTURE(fixture, "a large body is echoed while it is being sent, and through a proxy") {
  const std::string url = serve() + "/echo";
  const std::string large(static_cast<std::size_t>(test::scaled(24'000'000)), 'x');
  CHECK((text(web.post(url, "text/plain", large)) == large));

  routes.post("/proxy", [url, web = web](request& r) {
    return web.post(url, "text/plain", std::move(r.body));
  });
  const std::string sent = test::pattern(300'000);
  CHECK((text(web.post(serve() + "/proxy", "text/plain", in_pieces(sent))) == sent));
}

TEST_CASE_FIXTURE(fixture, "a refusal stops an upload") {
  const std::string url = serve({.max_body_bytes = 100'000}) + "/describe";
  CHECK(gs.run(web.post(url, "text/plain", unending(0ms))).status == 413);
}

TEST_CASE_FIXTURE(fixture,
                  "an upstream body that is too large is the handler's fault, not the client's") {
  const std::string url = serve() + "/large";
  const http::client frugal({.max_body_bytes = 1000});
  CHECK(error(frugal.get(url)) == http::errc::body_too_large);
  routes.get("/relay", [=](request&) -> task<response> {
    co_return http::text(co_await text_of(frugal.get(url)));
  });
  CHECK(gs.run(web.get(serve() + "/relay")).status == 500);
}

TEST_CASE_FIXTURE(
    fixture,
    "when a pooled connection closes as it is reused, GET is retried once and POST is not") {
  // Each connection answers one request, and closes on hearing the next.
  const std::string origin = script([this](tcp_stream peer) -> task<> {
    co_await skip_head(peer);
    if (++count < 5) co_await peer.write_all(fine);
    if (count >= 5) co_return;
    const bool heard = co_await skip_head(peer);
    if (heard) ++count;
  });
  SUBCASE("GET") {
    CHECK(text(web.get(origin)) == "fine");
    CHECK(text(web.get(origin)) == "fine");
    CHECK(count == 3);
    CHECK(error(web.get(origin)) == http::errc::truncated);
    CHECK(count == 5);
  }
  SUBCASE("POST") {
    CHECK(text(web.get(origin)) == "fine");
    CHECK(error(web.post(origin, "text/plain", "")) == http::errc::truncated);
    CHECK(count == 2);
  }
}

TEST_CASE_FIXTURE(fixture, "a pooled connection that was closed earlier fails no POST") {
  event answered;
  const std::string origin = script([&](tcp_stream peer) -> task<> {
    co_await skip_head(peer);
    co_await peer.write_all(fine);
    co_await answered.wait();
    co_await peer.write_all("HTTP/1.1 408 Request Timeout\r\nContent-Length: 0\r\n\r\n");
    closed.set();
  });
  CHECK(text(web.get(origin)) == "fine");
  answered.set();
  gs.run([&] { return closed.wait(); });
  CHECK(text(web.post(origin, "text/plain", "")) == "fine");
  gs.shutdown();
}

TEST_CASE_FIXTURE(fixture,
                  "every way of ending a response is understood, and a short one is an error") {
  const std::string ok = "HTTP/1.1 200 OK\r\n";
  const auto from = [&](const std::string& bytes) { return web.get(saying(bytes)); };
  CHECK(text(from("HTTP/1.0 200 OK\r\n\r\nto the end")) == "to the end");
  CHECK(text(from(ok + "Transfer-Encoding: chunked\r\n\r\n1\r\na\r\n1\r\nb\r\n0\r\n\r\n")) == "ab");
  CHECK(text(from("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\n\r\n" + fine)) ==
        "fine");
  CHECK(text(web.get(saying("HTTP/1.1 304 Not Modified\r\nContent-Length: 9\r\n\r\n", false)))
            .empty());

  CHECK(error(from(ok + "Content-Length: 9\r\n\r\nshort")) == http::errc::truncated);
  CHECK(error(from(ok + "Transfer-Encoding: chunked\r\n\r\n1\r\na\r\n")) == http::errc::truncated);
  CHECK(error(from(ok + "Content-")) == http::errc::truncated);
  CHECK(error(from("SSH-2.0-server\r\n")) == http::errc::malformed);
  CHECK(error(from(ok + "Content-Length: 1\r\nContent-Length: 2\r\n\r\nab")) ==
        http::errc::malformed);
  CHECK(error(from("HTTP/1.1 101 Switching Protocols\r\n\r\n")) == http::errc::malformed);
  CHECK(error(from(ok + "Transfer-Encoding: br\r\n\r\nx")) == http::errc::unsupported_coding);
  CHECK(error(from(ok + "A: " + std::string(70'000, 'a'))) == http::errc::header_too_large);
}

WEFT_SIM_TEST_CASE("a status line may end right after its code, however the bytes are split",
                   .sim = {.seeds = 2}) {
  const auto in_two_pieces = [](const std::string& bytes, std::size_t cut) {
    return "http://" + simulated_server([bytes, cut](tcp_stream peer) -> task<> {
             co_await skip_head(peer);
             co_await peer.write_all(std::string_view(bytes).substr(0, cut));
             co_await sleep(1s);
             co_await peer.write_all(std::string_view(bytes).substr(cut));
           });
  };
  const http::client web;
  const std::string bare = "HTTP/1.1 100\r\n\r\nHTTP/1.1 200\r\nContent-Length: 3\r\n\r\na\nb";
  for (std::size_t cut = 0; cut < bare.size(); ++cut) {
    const std::string got = co_await text_of(web.get(in_two_pieces(bare, cut)));
    CHECK(got == "a\nb");
  }
  for (const char* const bad : {"HTTP/1.1 2x0\r\n\r\n", "HTTP/1.1 20\r\n\r\n",
                                "HTTP/1.1 2000\r\n\r\n", "HTTP/1.1 099\n\n"}) {
    const auto refused = co_await attempt(web.get(in_two_pieces(bad, 0)));
    CHECK(refused.error() == http::errc::malformed);
  }
}

task<std::chrono::nanoseconds> time_to_give_up(task<client_response> call) {
  const time_point start = now();
  const auto outcome = co_await attempt(text_of(std::move(call)));
  CHECK(outcome.error() == std::errc::timed_out);
  co_return now() - start;
}

WEFT_SIM_TEST_CASE("each wait for the server has its own limit", .sim = {.seeds = 5}) {
  const std::string deaf =
      simulated_server([](tcp_stream /*peer*/) -> task<> { co_await test::forever(); });
  const std::string slow = simulated_server([](tcp_stream peer) -> task<> {
    co_await skip_head(peer);
    co_await peer.write_all("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n");
    for (int i = 0; i < 3; ++i) {
      co_await sleep(10s);
      co_await peer.write_all("x");
    }
    co_await test::forever();
  });
  http::client_options options = trusting();
  options.connect_timeout = 5s;
  options.header_timeout = 7s;
  options.stall_timeout = 11s;
  const http::client web(options);

  std::vector<task<client_response>> calls;
  calls.push_back(web.get("https://" + deaf));
  calls.push_back(web.get("http://" + deaf));
  calls.push_back(web.send({"POST", "http://" + deaf, {}, unending(0ms)}));
  calls.push_back(web.get("http://" + slow));
  calls.push_back(web.send({.url = "http://" + slow, .total_timeout = 25s}));
  calls.push_back(web.send({"POST", "http://" + deaf, {}, unending(1h), 1min}));
  // A stalled upload is timed from the first look at what the server has taken.
  const std::array<std::chrono::nanoseconds, 6> limits{5s, 7s, 11s + 500ms, 30s + 11s, 25s, 1min};
  for (std::size_t i = 0; i < calls.size(); ++i) {
    const auto waited = co_await time_to_give_up(std::move(calls[i]));
    CHECK(waited.count() == limits.at(i).count());
  }
}

TEST_CASE_FIXTURE(fixture, "the deadline holds for an upload that never has to wait") {
  CHECK(error(web.send({"POST", serve() + "/describe", {}, laborious(20ms, count), 20ms})) ==
        std::errc::timed_out);
  CHECK(count <= 1);
}

TEST_CASE_FIXTURE(fixture, "a reset during an upload is not taken for the end of the response") {
  const std::string origin = script([](tcp_stream peer) -> task<> {
    co_await skip_head(peer);
    co_await peer.write_all("HTTP/1.0 200 OK\r\n\r\nhalf");
    peer.reset();
  });
  for (int i = 0; i < 20; ++i) CHECK(error(web.post(origin, "text/plain", unending(0ms))));
}

TEST_CASE_FIXTURE(fixture, "a redirect carries credentials within an origin, and never beyond it") {
  const std::string here = serve();
  const std::string there = serve();
  const http::headers fields{
      {"Authorization", "a"}, {"Cookie", "b"}, {"X-Key", "c"}, {"Accept", "d"}};
  const auto via = [](const std::string& origin, const std::string& url) {
    return origin + "/to/302?url=" + http::percent_encode(url);
  };
  CHECK(text(web.get(via(here, "../describe"), fields)) ==
        "GET  Authorization Cookie X-Key Accept");
  CHECK(text(web.get(via(here, there + "/describe"), fields)) == "GET  Accept");
  CHECK(text(web.get(via(here, via(there, here + "/describe")), fields)) == "GET  Accept");
  CHECK(gs.run(web.get(via(here, there + "/port"))).url == there + "/port");

  CHECK(error(web.get(here + "/loop")) == http::errc::too_many_redirects);
  CHECK(error(web.get(via(here, "ftp://127.0.0.1/"))) == http::errc::bad_redirect);
  CHECK(error(http::client(trusting()).get(via(serve(secured()), here))) ==
        http::errc::bad_redirect);
  CHECK(gs.run(http::client({.max_redirects = 0}).get(here + "/loop")).status == 302);
}

TEST_CASE_FIXTURE(fixture,
                  "a redirect keeps the method and the body only where it should and can") {
  const std::string origin = serve();
  const auto post = [&](const std::string& status, http::body content) {
    return web.post(origin + "/to/" + status + "?url=/describe", "text/plain", std::move(content));
  };
  for (const char* status : {"301", "302", "303"}) CHECK(text(post(status, "x")) == "GET ");
  for (const char* status : {"307", "308"}) CHECK(text(post(status, "x")) == "POST x Content-Type");
  CHECK(gs.run(post("307", in_pieces("x"))).status == 307);
}

TEST_CASE_FIXTURE(fixture, "misuse is refused with its cause") {
  const std::string url = serve() + "/describe";
  CHECK_THROWS_AS(text(web.get("localhost/x")), std::invalid_argument);
  CHECK_THROWS_AS(text(web.send({.method = "GET /x", .url = url})), std::invalid_argument);
  CHECK_THROWS_AS(text(web.post(url, "text/plain", http::body(in_pieces("abc"), 4))),
                  std::length_error);
  CHECK_THROWS_WITH(http::client({.stall_timeout = 0s}), doctest::Contains("stall_timeout"));
}

TEST_CASE_FIXTURE(fixture, "a redirect to another origin keeps the conditions") {
  routes.get("/condition",
             [](request& r) { return http::text(r.headers.get("If-Range").value_or("none")); });
  const std::string url = serve() + "/to/302?url=" + http::percent_encode(serve() + "/condition");
  CHECK(text(web.get(url, {{"Range", "bytes=5-"}, {"If-Range", "\"v1\""}})) == "\"v1\"");
}

WEFT_SIM_TEST_CASE("a pooled connection that keep-alive has given up fails no POST",
                   .sim = {.seeds = 3, .time_limit = 1000h}) {
  const sim::host server = sim::add_host("web", []() -> task<> {
    auto listener = tcp_listener::bind("[::]:80");
    co_await http::serve(listener, describe, {.idle_timeout = 100h});
  });
  const http::client web({.idle_timeout = 100h});
  CHECK(co_await text_of(web.get("http://web/")) == "GET ");
  sim::isolate(server);
  co_await sleep(10h);
  sim::heal();
  CHECK(co_await text_of(web.post("http://web/", "a/b", "x")) == "POST x Content-Type");
}

TEST_CASE_FIXTURE(fixture, "clients keep an eighth of the descriptors, and share it") {
  const test::lowered_limit few(RLIMIT_NOFILE, 160);
  std::vector<std::string> urls, ports;
  for (int i = 0; i < 25; ++i) {
    urls.push_back(serve() + "/port");
    ports.push_back(text(web.get(urls.back())));
  }
  for (int i = 5; i < 25; ++i) CHECK(text(web.get(urls[i])) == ports[i]);
  CHECK(text(web.get(urls[4])) != ports[4]);

  const http::client newcomer;
  CHECK(text(newcomer.get(urls[0])) == text(newcomer.get(urls[0])));
}

TEST_CASE_FIXTURE(fixture, "a client with no descriptor left closes its idle ones") {
  // Its servers never close, so they free no descriptor.
  const auto stubborn = [](tcp_stream peer) -> task<> {
    co_await skip_head(peer);
    co_await peer.write_all(fine);
    co_await test::forever();
  };
  const auto start_server = [&] {
    auto listener = tcp_listener::bind("127.0.0.1:0");
    std::string origin = "http://" + listener.local_address().to_string();
    go([stubborn, on = std::move(listener)]() mutable { return on.serve(stubborn); });
    return origin;
  };
  const auto visit = [&]() -> task<> {
    const http::client own;
    std::string heard;
    for (int i = 0; i < 3; ++i) heard += co_await text_of(own.get(start_server()));
    const std::string another = start_server();

    std::vector<int> rest;
    const test::on_exit release([&] { std::ranges::for_each(rest, close); });
    for (int each = 0; (each = dup(STDERR_FILENO)) >= 0;) rest.push_back(each);
    heard += co_await text_of(own.get(another));
    CHECK(heard == "finefinefinefine");
  };
  const test::lowered_limit few(RLIMIT_NOFILE, 160);
  // On another thread, an accept() could hold a number while the rest are taken, and then free it.
  run(visit, {.single_thread = true, .on_error = [](std::string_view, auto&&) {}});
}

}  // namespace
