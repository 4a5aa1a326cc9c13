// Uses the optional libraries: it serves one HTTP request in the simulator, and prints the answer.
#include <weft/io/http.h>
#include <weft/io/sim.h>

#include <cstdio>
#include <string>

namespace {

weft::task<> serve() {
  auto listener = weft::tcp_listener::bind("0.0.0.0:80");
  co_await weft::http::serve(listener,
                             [](weft::http::request&) { return weft::http::text("served"); });
}

}  // namespace

int main() {
  weft::sim::run([]() -> weft::task<> {
    weft::sim::add_host("web", serve);
    const weft::http::client client;
    auto page = co_await client.get("http://web/");
    const std::string text = co_await page.body.text();
    std::puts(text.c_str());
  });
}
