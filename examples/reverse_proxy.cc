// Passes requests and WebSockets on to another server, in whichever version of HTTP each side
// speaks. Bodies flow both ways at once, with their trailers, and none is held in memory.
//
//   tools/run reverse_proxy --to http://127.0.0.1:9000
//
// With --http2 that server is known to speak HTTP/2 without TLS, as most of gRPC's do.
#include <weft/io/http.h>
#include <weft/weft.h>

#include <string>
#include <utility>

#include "examples/web_server.h"

namespace {

namespace http = weft::http;

weft::task<> pass_messages(http::websocket from, http::websocket to) {
  while (const auto message = co_await from.receive()) co_await to.send(*message);
  const auto [code, reason] = from.closed_with().value();
  co_await to.close(code == 1005 ? 1000 : code, reason);
}

weft::task<> join_websockets(http::client web, std::string url, http::websocket near) {
  const http::websocket far = co_await http::websocket::connect(web, url);
  // If either end fails, both are dropped.
  (void)co_await weft::attempt(weft::when_all(pass_messages(near, far), pass_messages(far, near)));
}

weft::task<http::response> forward(const http::client& web, std::string url, http::request& asked) {
  if (asked.headers.contains("Sec-WebSocket-Key")) {
    co_return http::websocket::accept(
        asked, [web, url](http::websocket near) { return join_websockets(web, url, near); });
  }
  auto answer = co_await weft::attempt(
      web.send({std::string(asked.method()), url, asked.headers, std::move(asked.body)}));
  if (answer) co_return std::move(*answer);
  http::response refusal = http::response_for(answer.exception());
  if (refusal.status != 500) co_return refusal;
  weft::report_error("the server behind could not be asked", answer.failure());
  co_return http::text("Bad Gateway\n", 502);
}

}  // namespace

int main(int argc, char** argv) {
  example::command_line line(
      argc, argv,
      "--to URL [--http2] [--ca FILE] [--listen 127.0.0.1:8080] [--cert FILE --key FILE]",
      {"--http2"});
  const example::web_options options(line);
  const auto to = line.option("--to");
  const auto authority = line.option("--ca");
  line.require(to.has_value(), "--to is needed");
  http::client_options as_it_comes{.max_redirects = 0, .decompress = false};
  if (line.has_switch("--http2")) as_it_comes.http2 = http::http2_use::prior_knowledge;
  return line.run([&] {
    if (authority) as_it_comes.tls = weft::tls_client({.trusted = weft::pem::file(*authority)});
    http::router routes;
    routes.any("/{path...}", [web = http::client(as_it_comes),
                              origin = http::url(*to).origin()](http::request& asked) {
      return forward(web, origin + std::string(asked.target()), asked);
    });
    return example::serve_until_stopped(options, routes);
  });
}
