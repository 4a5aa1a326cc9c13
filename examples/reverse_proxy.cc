// Passes requests and WebSockets on to another server, in whichever version of HTTP each side
// speaks. Bodies flow both ways at once, with their trailers, and none is held in memory.
//
//   tools/run reverse_proxy --to http://127.0.0.1:9000
//
// With --http2 that server is known to speak HTTP/2 without TLS, as most of gRPC's do.
#include <strings.h>
#include <weft/io/http.h>
#include <weft/weft.h>

#include <sstream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "examples/web_server.h"

namespace {

namespace http = weft::http;

weft::task<> pass_messages(http::websocket from, http::websocket to) {
  while (const auto message = co_await from.receive()) {
    // One that is closing takes no more, but what it has sent must still get through.
    const auto sent = co_await weft::attempt(to.send(*message));
    if (sent.error() != http::errc::closed) sent.value();
  }
  const auto [code, reason] = from.closed_with().value();
  co_await to.close(code == 1005 ? 1000 : code, reason);
}

weft::task<> join_websockets(http::websocket near, http::websocket far) {
  if (co_await weft::attempt(weft::when_all(pass_messages(near, far), pass_messages(far, near))))
    co_return;
  co_await weft::when_all(weft::attempt(near.close(1011)), weft::attempt(far.close(1011)));
}

std::vector<std::string> listed_in(const http::headers& fields, std::string_view name) {
  std::vector<std::string> items;
  for (const std::string_view list : fields.get_all(name)) {
    std::istringstream rest{std::string(list)};
    for (std::string item; std::getline(rest >> std::ws, item, ',');)
      items.push_back(item.erase(item.find_last_not_of(" \t") + 1));
  }
  return items;
}

// Without the fields that are meant for one connection only (RFC 9110, section 7.6.1).
http::headers end_to_end(http::headers fields) {
  for (const std::string& name : listed_in(fields, "Connection"))
    if (strcasecmp(name.c_str(), "TE") != 0) fields.remove(name);
  for (const char* name : {"Connection", "Upgrade", "Proxy-Authorization", "Proxy-Connection"})
    fields.remove(name);
  return fields;
}

// The server behind sees the cookies and the origin, and decides.
weft::task<http::response> pass_websocket(const http::client& web, std::string url,
                                          http::request& asked) {
  http::headers fields = end_to_end(asked.headers);
  fields.remove("Sec-WebSocket-Extensions");
  http::websocket_options options{.protocols = listed_in(fields, "Sec-WebSocket-Protocol"),
                                  .allowed_origins = {"*"}};
  const http::websocket far = co_await http::websocket::connect(web, url, fields, options);
  std::erase_if(options.protocols, [&](const std::string& name) { return name != far.protocol(); });
  co_return http::websocket::accept(
      asked, [far](http::websocket near) { return join_websockets(near, far); }, options);
}

weft::task<http::response> pass_request(const http::client& web, std::string url,
                                        http::request& asked) {
  http::response answer = co_await web.send(
      {std::string(asked.method()), url, end_to_end(asked.headers), std::move(asked.body)});
  answer.headers = end_to_end(std::move(answer.headers));
  co_return answer;
}

weft::task<http::response> forward(const http::client& web, std::string url, http::request& asked) {
  const auto pass = asked.headers.contains("Sec-WebSocket-Key") ? pass_websocket : pass_request;
  auto answer = co_await weft::attempt(pass(web, url, asked));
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
    std::string base = http::url(*to).to_string();
    if (base.ends_with('/')) base.pop_back();
    routes.any("/{path...}", [web = http::client(as_it_comes), base](http::request& asked) {
      return forward(web, base + std::string(asked.target()), asked);
    });
    return example::serve_until_stopped(options, routes);
  });
}
