// The HTTP server and client, plain and over TLS, on a simulated network that fails.
#include <weft/io/http.h>
#include <weft/io/sim/doctest.h>

#include <csignal>
#include <string>

#include <weft/test/support/certificates.h>
#include <weft/test/support/runtime.h>
#include <weft/test/support/tcp.h>
#include <weft/weft.h>

namespace {

using namespace std::chrono_literals;
using namespace weft;
using test::scaled;

// Making these is slow, and every seed may share them.
const test::certificate& web_certificate() {
  static const test::certificate made = test::test_authority().issue("web", "DNS:web");
  return made;
}

async_generator<std::string> in_pieces(std::string all) {
  for (std::size_t at = 0; at < all.size(); at += 7000) {
    co_yield all.substr(at, 7000);
    co_await sleep(1ms);
  }
}

task<http::response> answer(http::request& asked) {
  std::string sent = co_await asked.body.text();
  if (sent == "slow") co_await sleep(5s);
  if (sent.size() % 2 == 0) co_return http::text(std::move(sent));
  co_return http::text(in_pieces(std::move(sent)));
}

task<> serve_both() {
  signal_set stop{SIGTERM};
  auto plain = tcp_listener::bind("[::]:80"), secure = tcp_listener::bind("[::]:443");
  const http::server_options with_tls{.tls = tls_server(web_certificate().identity())};
  co_await when_any(http::serve(plain, answer), http::serve(secure, answer, with_tls), stop.next());
}

http::client new_client() {
  return http::client({.tls = tls_client({.trusted = test::test_authority().public_part()})});
}

task<std::string> echo_by(const http::client& web, std::string url, std::string text) {
  http::client_response got = co_await web.post(url, "text/plain", std::move(text));
  co_return co_await got.body.text();
}

task<> cause_trouble(sim::host server) {
  for (;;) {
    co_await sleep(sim::random(400) * 1ms);
    switch (sim::random(4)) {
      case 0: sim::reset_connections(server, sim::this_host()); break;
      case 1: server.crash(); break;
      case 2: server.kill(); break;
      default: sim::isolate(server);
    }
    co_await sleep(sim::random(2) == 0 ? 50ms : 40'000ms);
    sim::heal();
    if (!server.is_up()) server.restart();
  }
}

// A call may fail, with a system_error. It never hangs, and never gives a wrong or partial body.
task<> echo_through_trouble(const http::client& web, std::string url, std::string& log) {
  for (int answered = 0; answered < 4;) {
    const std::string text = test::pattern(sim::random(40'000));
    try {
      const std::string got = co_await echo_by(web, url, text);
      CHECK((got == text));
      ++answered;
      log += "ok ";
    } catch (const std::system_error&) {
      log += "failed ";
    }
    log += std::to_string(sim::elapsed().count()) + '\n';
    co_await sleep(100ms);
  }
}

task<std::string> troubled_calls() {
  const sim::host server = sim::add_host("web", serve_both);
  sim::set_link({.latency = 5ms, .jitter = 5ms, .bandwidth = 1'000'000, .loss = 0.01});
  const http::client web = new_client();
  std::string log;
  co_await when_any(cause_trouble(server),
                    when_all(echo_through_trouble(web, "http://web/", log),
                             echo_through_trouble(web, "https://web/", log)));
  co_return log;
}

TEST_CASE("a body comes whole or not at all, through resets, partitions and crashes") {
  int troubled = 0;
  const auto count_trouble = [&]() -> task<> {
    const std::string log = co_await troubled_calls();
    if (log.find("failed") != std::string::npos) ++troubled;
  };
  explore_test(count_trouble, {.sim = {.seeds = scaled(50), .time_limit = 24h}});
  CHECK(troubled > 0);
}

TEST_CASE("a run with TLS replays") { CHECK(sim::run(troubled_calls) == sim::run(troubled_calls)); }

// A ticket holds the server's name, and is encrypted in blocks of 16 bytes.
TEST_CASE("a resumed session replays, whatever the length of its ticket") {
  const tls_server server(web_certificate().identity());
  for (std::string name = "w"; name.size() <= 16; name += 'w') {
    const auto visit_twice = [&]() -> task<std::int64_t> {
      sim::add_host(name, [&]() -> task<> {
        auto listener = tcp_listener::bind("[::]:443");
        co_await http::serve(listener, answer, {.tls = server});
      });
      sim::set_link({.latency = 5ms, .bandwidth = 1'000'000});
      const http::client web(
          {.tls = tls_client({.insecure_skip_verification = true}), .max_idle_per_origin = 0});
      for (int i = 0; i < 2; ++i) co_await echo_by(web, "https://" + name, "hi");
      co_return sim::elapsed().count();
    };
    const std::int64_t first = sim::run(visit_twice);
    for (int i = 0; i < 2; ++i) CHECK(sim::run(visit_twice) == first);
  }
}

WEFT_SIM_TEST_CASE("after a restart a GET on a pooled connection is sent again, and a POST is not",
                   .sim = {.seeds = scaled(20)}) {
  const sim::host server = sim::add_host("web", serve_both);
  for (const char* const url : {"http://web/", "https://web/"}) {
    const http::client web = new_client();
    CHECK(co_await echo_by(web, url, "hi") == "hi");
    server.restart();
    CHECK_FALSE(co_await attempt(echo_by(web, url, "hi")));
    CHECK(co_await echo_by(web, url, "hi") == "hi");
    server.restart();
    CHECK((co_await web.get(url)).ok());
  }
}

WEFT_SIM_TEST_CASE("on SIGTERM a request under way is answered, and a new one refused",
                   .sim = {.seeds = scaled(20)}) {
  const sim::host server = sim::add_host("web", serve_both);
  const http::client web = new_client();
  auto slow = go(echo_by(web, "https://web/", "slow"));
  co_await sleep(1s);
  server.signal(SIGTERM);
  CHECK(co_await slow == "slow");
  co_await sleep(1s);
  CHECK((co_await attempt(web.get("http://web/"))).error() == std::errc::connection_refused);
}

}  // namespace
