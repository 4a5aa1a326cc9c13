// The servers that the driver puts under load, and the HTTP client.
#include <array>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <utility>

#include <weft/io/http.h>

#include "bench/cases/case.h"
#include "bench/echo.h"

namespace everyday {
namespace {

namespace http = weft::http;

weft::async_generator<std::string> sixteen_pieces() {
  for (int i = 0; i < 16; ++i) co_yield std::string(1024, 'x');
}

http::response compute_for_a_millisecond(http::request&) {
  for (const auto end = weft::now() + 1ms; weft::now() < end;) {
  }
  return http::text("done");
}

weft::async_generator<http::server_event> sixteen_events() {
  for (int i = 0; i < 16; ++i) co_yield {.data = std::string(100, 'x')};
}

weft::task<http::response> count_uploaded(http::request& asked) {
  std::size_t size = 0;
  auto parts = asked.parts();
  while (auto part = co_await parts.next()) {
    auto pieces = part->body.chunks();
    while (const auto piece = co_await pieces.next()) size += piece->size();
  }
  co_return http::text(std::to_string(size));
}

weft::task<> echo_messages(http::websocket peer) {
  while (const auto message = co_await peer.receive()) co_await peer.send(*message);
}

weft::task<> serve_site(weft::tcp_listener& listener, http::server_options options) {
  http::router routes;
  routes.get("/", [](http::request&) { return http::text("Hello, World!"); });
  routes.get("/users/{user}/posts/{post}", [](http::request& asked) {
    return http::json(R"({"user":")" + std::string(asked.param("user")) + R"(","post":")" +
                      std::string(asked.param("post")) + R"(","sort":")" +
                      std::string(asked.query("sort").value_or("")) + R"("})");
  });
  routes.post("/echo", [](http::request& asked) -> weft::task<http::response> {
    co_return http::text(co_await asked.body.text());
  });
  routes.get("/stream", [](http::request&) { return http::text(sixteen_pieces()); });
  routes.get("/wait", [](http::request&) -> weft::task<http::response> {
    co_await weft::sleep(1ms);
    co_return http::text("Hello, World!");
  });
  routes.get("/events", [](http::request& asked) { return http::events(asked, sixteen_events()); });
  routes.post("/upload", count_uploaded);
  routes.get("/ws",
             [](http::request& asked) { return http::websocket::accept(asked, echo_messages); });
  routes.get("/gzip/{path...}", http::wrap(http::static_files("www"), http::compress()));
  routes.get("/compute", compute_for_a_millisecond);
  routes.get("/www/{path...}", http::static_files("www"));
  return http::serve(listener, std::move(routes), std::move(options));
}

weft::task<> serve_plain(weft::tcp_listener& listener) { return serve_site(listener, {}); }

// The default limit on connections is two fifths of that on descriptors.
weft::task<> serve_crowd(weft::tcp_listener& listener) {
  return serve_site(listener, {.max_connections = 100'000});
}

weft::task<> serve_shedding(weft::tcp_listener& listener) {
  return serve_site(listener, {.max_queue_time = 50ms});
}

weft::task<> serve_secure(weft::tcp_listener& listener) {
  const weft::tls_server tls({weft::pem::file(certificate_file), weft::pem::file(key_file)});
  return serve_site(listener, {.tls = tls});
}

weft::task<> serve_readable(weft::tcp_listener& listener) {
  return listener.serve(bench::echo_when_readable);
}

weft::task<> serve_echo(weft::tcp_listener& listener) { return listener.serve(bench::echo); }

// Asks the server that the driver has started.
task fetch(const char* path, int64_t at_once, int64_t count,
           http::http2_use http2 = http::http2_use::never) {
  const char* const port = std::getenv("PORT");  // NOLINT(concurrency-mt-unsafe)
  if (port == nullptr) throw std::invalid_argument("PORT is not set");
  const std::string url = std::string("http://127.0.0.1:") + port + path;
  const http::client web({.http2 = http2, .proxies = http::proxy_options()});
  co_return co_await sum_of(at_once, [&]() -> task {
    int64_t bytes = 0;
    for (int64_t i = 0; i < count / at_once; ++i) {
      http::client_response page = co_await web.get(url);
      bytes += std::ssize(co_await page.body.text());
    }
    co_return bytes;
  });
}

constexpr auto known = http::http2_use::prior_knowledge;

const auto http_cases = std::to_array<timed_case>({
    {"http", serve_plain},
    {"http_crowd", serve_crowd},
    {"http_shedding", serve_shedding},
    {"https", serve_secure},
    {"http2", serve_plain},
    {"https2", serve_secure},
    {"echo", serve_echo},
    {"echo_readable", serve_readable},
    {"http_client/one", +[](int64_t count) { return fetch("/", 1, count); }},
    {"http_client/fifty", +[](int64_t count) { return fetch("/", 50, count); }},
    {"http_client/1m", +[](int64_t count) { return fetch("/www/1m.bin", 1, count); }},
    {"http2_client/one", +[](int64_t count) { return fetch("/", 1, count, known); }},
    {"http2_client/fifty", +[](int64_t count) { return fetch("/", 50, count, known); }},
    {"http2_client/1m", +[](int64_t count) { return fetch("/www/1m.bin", 1, count, known); }},
});

}  // namespace
}  // namespace everyday
