// A server with a few routes, and ways to talk to it in raw bytes.
#pragma once

#include <array>
#include <chrono>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include <weft/io/http.h>
#include <weft/io/sim.h>
#include <weft/io/stream/memory_stream.h>
#include <weft/sched/sync/event.h>
#include <weft/test/support/runtime.h>
#include <weft/test/support/stream_conformance.h>

namespace weft::test::raw_http {

using namespace std::chrono_literals;
using http::request;
using http::response;

inline const std::string host = " HTTP/1.1\r\nHost: h\r\n";
inline const std::string get_hello = "GET /hello" + host + "\r\n";
inline const std::string hello = "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello";
inline const std::string chunked_post = "POST /text" + host + "Transfer-Encoding: chunked\r\n\r\n";

inline std::string get(const std::string& target) { return "GET " + target + host + "\r\n"; }

inline response plain(http::body content, int status = 200) {
  return {status, {}, std::move(content)};
}

inline async_generator<std::string> pieces(bool fails) {
  for (const char* each : {"one", "", "0123456789abcdef"}) co_yield each;
  if (fails) throw std::runtime_error("secret");
}

inline std::string without_dates(std::string text) {
  for (std::size_t at = 0; (at = text.find("\r\nDate: ", at)) != std::string::npos;)
    text.erase(at, text.find("\r\n", at + 2) - at);
  return text;
}

// The status of each response, and "close" where one says so.
inline std::string outline(const std::string& text) {
  std::string found;
  for (std::size_t at = 0; (at = text.find("HTTP/1.1 ", at)) != std::string::npos; ++at) {
    found += text.substr(at + 8, 4);
    if (text.find("Connection: close", at) < text.find("\r\n\r\n", at)) found += " close";
  }
  return found.empty() ? found : found.substr(1);
}

inline task<std::string> read_through(any_reader from, std::string end) {
  std::string got;
  for (std::array<char, 1> byte{}; !got.ends_with(end); got += byte[0]) {
    const std::size_t count = co_await from.read(byte);
    if (count == 0) break;
  }
  co_return without_dates(got);
}

struct fixture {
  fixture() {
    routes.any("/hello", [](request&) { return plain("hello"); })
        .post("/text",
              [](request& r) -> task<response> { co_return plain(co_await r.body.text()); })
        .post("/echo", [](request& r) { return plain(std::move(r.body)); })
        .get("/pieces", [](request& r) { return plain(pieces(r.query("fail").has_value())); })
        .get("/sized/{n}",
             [](request& r) {
               const std::size_t size = std::stoul(std::string(r.param("n")));
               return plain(http::body(pieces(r.query("fail").has_value()), size));
             })
        .get("/status/{n}",
             [](request& r) { return plain("x", std::stoi(std::string(r.param("n")))); })
        .get("/throw", [](request&) -> response { throw std::runtime_error("secret"); })
        .get("/teapot", [](request&) -> response { throw http::error(418, "short and stout"); })
        .get("/wait", [this](request&) -> task<response> {
          entered.set();
          co_await release.wait();
          co_return plain("late");
        });
  }

  void play(std::function<task<>()> body) {
    const auto note = [this](std::string_view context, auto&&) { reports.emplace_back(context); };
    if (!simulated) return run(body, {.single_thread = true, .on_error = note});
    sim::run(
        [&]() -> task<> {
          co_await body();
          took = sim::elapsed();
        },
        {.on_error = note});
  }

  // Runs `client` against one connection, until both have ended.
  void talk(std::function<task<>(memory_stream&)> client, std::size_t capacity = 1 << 20) {
    auto ends = memory_stream::pair(capacity);
    const auto then_close = [&]() -> task<> {
      co_await client(ends.first);
      ends.first.close();
    };
    play([&]() -> task<> {
      co_await when_all(http::serve_connection(std::move(ends.second), routes, options),
                        then_close());
    });
  }

  // All that the server says. The bytes arrive `capacity` at a time.
  std::string ask(const std::string& bytes, bool then_end = true, std::size_t capacity = 1 << 20) {
    std::string said;
    talk(
        [&](memory_stream& peer) -> task<> {
          const auto send = [&]() -> task<> {
            co_await peer.write_all(bytes);
            if (then_end) peer.shutdown();
          };
          auto both = co_await when_all(attempt(send()), test::read_everything(peer));
          said = std::get<1>(both);
        },
        capacity);
    return without_dates(said);
  }

  http::router routes;
  http::server_options options{.header_timeout = 1h, .stall_timeout = 1h, .idle_timeout = 1h};
  std::vector<std::string> reports;
  event entered;
  event release;
  bool simulated = false;
  std::chrono::nanoseconds took{};  // by the last simulated play
};

struct on_virtual_time : fixture {
  on_virtual_time() { simulated = true; }
};

inline task<tcp_stream> sending(address to, std::string bytes) {
  tcp_stream peer = co_await tcp_stream::connect(to);
  co_await peer.write_all(bytes);
  co_return peer;
}

}  // namespace weft::test::raw_http
