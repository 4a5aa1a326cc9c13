// A web server of HTTP/1.1 and HTTP/2 with a few routes, and optionally a directory of files and
// TLS.
//
//   tools/run http_server --root docs
//   curl -N http://127.0.0.1:8080/count/5
//
// SIGINT or SIGTERM ends it once the requests under way have been answered. SIGHUP has it
// read its certificate again.
#include <weft/io/http.h>
#include <weft/weft.h>

#include <charconv>
#include <chrono>
#include <optional>
#include <string>
#include <utility>

#include "examples/web_server.h"

namespace {

using namespace std::chrono_literals;
namespace http = weft::http;

constexpr const char* welcome =
    "weft is serving.\n\n"
    "GET  /hello/NAME  a greeting\n"
    "GET  /count/N     N lines, streamed at ten a second\n"
    "POST /echo        the request's body, streamed back\n"
    "GET  /ws          a WebSocket that echoes\n";

weft::async_generator<std::string> count_to(unsigned last) {
  for (unsigned i = 1; i <= last; ++i) {
    co_yield std::to_string(i) + '\n';
    if (i < last) co_await weft::sleep(100ms);
  }
}

http::response count(http::request& asked) {
  const std::string_view digits = asked.param("n");
  unsigned last = 0;
  const auto [end, failed] = std::from_chars(digits.begin(), digits.end(), last);
  if (failed != std::errc() || end != digits.end() || last > 10'000)
    throw http::error(400, "N must be a number from 0 to 10000");
  return http::text(count_to(last));
}

weft::task<> echo_messages(http::websocket peer) {
  while (const auto message = co_await peer.receive()) co_await peer.send(*message);
}

http::router make_routes(const std::optional<std::string>& root) {
  http::router routes;
  routes.use(http::compress());
  routes.get("/hello/{name}", [](http::request& asked) {
    return http::text("Hello, " + std::string(asked.param("name")) + "!\n");
  });
  routes.get("/count/{n}", count);
  routes.post("/echo", [](http::request& asked) { return http::text(std::move(asked.body)); });
  routes.get("/ws", [](http::request& asked) {
    return http::websocket::accept(asked, echo_messages, {.max_message_bytes = 16 << 20});
  });
  if (!root)
    routes.get("/", [](http::request&) { return http::text(welcome); });
  else
    routes.get("/{path...}", http::static_files(*root, {.list_directories = true}));
  return routes;
}

}  // namespace

int main(int argc, char** argv) {
  example::command_line line(argc, argv,
                             "[--listen 127.0.0.1:8080] [--root DIR] [--cert FILE --key FILE]");
  const example::web_options options(line);
  const auto root = line.option("--root");
  return line.run([&] { return example::serve_until_stopped(options, make_routes(root)); });
}
