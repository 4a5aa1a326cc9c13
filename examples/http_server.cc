// A web server with a few routes, and optionally a directory of files and TLS.
//
//   tools/run http_server --root docs
//   curl -N http://127.0.0.1:8080/count/5
//
// SIGINT or SIGTERM ends it once the requests under way have been answered.
#include <weft/io/http.h>
#include <weft/weft.h>

#include <charconv>
#include <chrono>
#include <cstdio>
#include <map>
#include <stdexcept>
#include <string>
#include <utility>

namespace {

using namespace std::chrono_literals;
namespace http = weft::http;

constexpr const char* usage =
    "usage: http_server [--listen 127.0.0.1:8080] [--root DIR] [--cert FILE --key FILE]\n";

constexpr const char* welcome =
    "weft is serving.\n\n"
    "GET  /hello/NAME  a greeting\n"
    "GET  /count/N     N lines, streamed at ten a second\n"
    "POST /echo        the request's body, streamed back\n";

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

http::router make_routes(const std::string& root) {
  http::router routes;
  routes.get("/hello/{name}", [](http::request& asked) {
    return http::text("Hello, " + std::string(asked.param("name")) + "!\n");
  });
  routes.get("/count/{n}", count);
  routes.post("/echo", [](http::request& asked) { return http::text(std::move(asked.body)); });
  if (root.empty())
    routes.get("/", [](http::request&) { return http::text(welcome); });
  else
    routes.get("/{path...}", http::static_files(root, {.list_directories = true}));
  return routes;
}

weft::task<> serve(std::map<std::string, std::string> flags) {
  const http::router routes = make_routes(flags["--root"]);
  http::server_options options;
  if (!flags["--cert"].empty())
    options.tls.emplace(
        weft::tls_identity{weft::pem::file(flags["--cert"]), weft::pem::file(flags["--key"])},
        weft::tls_server_options{.alpn = {"http/1.1", "http/1.0"}});

  weft::signal_set stop{SIGINT, SIGTERM};
  auto listener = weft::tcp_listener::bind(flags["--listen"]);
  std::printf("listening on %s://%s\n", options.tls ? "https" : "http",
              listener.local_address().to_string().c_str());
  (void)std::fflush(stdout);

  const auto until_stopped = [&stop]() -> weft::task<> {
    co_await stop.next();
    // A second signal has its usual effect, and so does not wait for slow clients.
    stop.close();
  };
  co_await weft::when_any(http::serve(listener, routes, options), until_stopped());
}

int refuse(const std::string& why) {
  (void)std::fprintf(stderr, "http_server: %s\n%s", why.c_str(), usage);
  return 2;
}

}  // namespace

int main(int argc, char** argv) try {
  std::map<std::string, std::string> flags{
      {"--listen", "127.0.0.1:8080"}, {"--root", ""}, {"--cert", ""}, {"--key", ""}};
  for (int i = 1; i < argc; ++i) {
    const std::string flag = argv[i];
    if (flag == "--help") return std::fputs(usage, stdout) < 0 ? 1 : 0;
    if (!flags.contains(flag)) return refuse("unknown option " + flag);
    if (++i == argc || *argv[i] == '\0') return refuse(flag + " needs a value");
    flags[flag] = argv[i];
  }
  if (flags["--cert"].empty() != flags["--key"].empty())
    return refuse("--cert and --key go together");
  weft::run(serve(std::move(flags)));
  return 0;
} catch (const std::exception& error) {
  (void)std::fprintf(stderr, "http_server: %s\n", error.what());
  return 1;
}
