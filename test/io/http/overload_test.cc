// A server that refuses what it cannot take.
#include <doctest/doctest.h>

#include <chrono>
#include <string>

#include <weft/io/http.h>
#include <weft/test/support/http_server.h>
#include <weft/test/support/io.h>
#include <weft/weft.h>

namespace {

using namespace std::chrono_literals;
using namespace weft;
using namespace weft::test::raw_http;

const std::string get_wait = "GET /wait" + host + "\r\n";
const std::string refusal_end = "Service Unavailable\n";

task<std::string> status_of(tcp_stream& peer, std::string end) {
  co_return outline(co_await read_through(peer, std::move(end)));
}

TEST_CASE_FIXTURE(on_virtual_time,
                  "past max_requests a request gets 503, on a connection that lasts") {
  options.max_requests = 1;
  play([&]() -> task<> {
    tcp_listener listener = tcp_listener::bind("127.0.0.1:0");
    const auto clients = [&]() -> task<> {
      tcp_stream first = co_await sending(listener.local_address(), get_wait);
      co_await entered.wait();
      tcp_stream second = co_await sending(listener.local_address(), get_hello);
      const std::string refusal = co_await read_through(second, refusal_end);
      CHECK(outline(refusal) == "503");
      CHECK(refusal.find("\r\nRetry-After: 1\r\n") != std::string::npos);

      release.set();
      std::string statuses = co_await status_of(first, "late");
      // A handler that throws gives its place back too.
      co_await second.write_all("GET /teapot" + host + "\r\n" + get_hello);
      statuses += ' ' + co_await status_of(second, "hello");
      CHECK(statuses == "200 418 200");
    };
    co_await when_any(http::serve(listener, routes, options), clients());
  });
  CHECK(reports.empty());
}

TEST_CASE_FIXTURE(on_virtual_time, "the wait to be accepted counts toward max_queue_time") {
  options.max_queue_time = 1s;
  for (const auto wait : {900ms, 1100ms}) {
    play([&]() -> task<> {
      tcp_listener listener = tcp_listener::bind("127.0.0.1:0");
      tcp_stream peer = co_await sending(listener.local_address(), get_hello);
      co_await sleep(wait);
      const auto client = [&]() -> task<> {
        const std::string first = co_await status_of(peer, wait < 1s ? "hello" : refusal_end);
        CHECK(first == (wait < 1s ? "200" : "503"));
        // Neither an idle connection nor a slow handler is a queue.
        co_await sleep(5s);
        release.reset();
        co_await peer.write_all(get_wait + get_hello);
        co_await sleep(5s);
        release.set();
        const std::string later = co_await status_of(peer, "hello");
        CHECK(later == "200 200");
      };
      co_await when_any(http::serve(listener, routes, options), client());
    });
  }
}

TEST_CASE_FIXTURE(on_virtual_time,
                  "a request that only began with a late one is judged by itself") {
  options.max_queue_time = 1s;
  play([&]() -> task<> {
    tcp_listener listener = tcp_listener::bind("127.0.0.1:0");
    tcp_stream peer = co_await sending(listener.local_address(), get_hello + "GET");
    co_await sleep(2s);
    const auto client = [&]() -> task<std::string> {
      const std::string first = co_await status_of(peer, refusal_end);
      co_await peer.write_all(get_hello.substr(3));
      const std::string second = co_await status_of(peer, "\r\n\r\n");
      co_return first + ' ' + second;
    };
    const auto ended = co_await when_any(http::serve(listener, routes, options), client());
    CHECK(std::get<1>(ended) == "503 200");
  });
}

TEST_CASE_FIXTURE(fixture, "the kernel tells how long a request has waited") {
  options.max_queue_time = 20ms;
  test::on_each_poller([&]() -> task<> {
    tcp_listener listener = tcp_listener::bind("127.0.0.1:0");
    tcp_stream peer = co_await sending(listener.local_address(), get_hello);
    co_await sleep(100ms);
    const auto first =
        co_await when_any(http::serve(listener, routes, options), status_of(peer, "\r\n\r\n"));
    CHECK(std::get<1>(first) == "503");
  });
}

TEST_CASE_FIXTURE(fixture, "a limit of zero is refused by name") {
  const auto message = [&](http::server_options bad) {
    return run([&]() -> task<std::string> {
      auto ends = memory_stream::pair();
      co_return test::message_of(
          co_await attempt(http::serve_connection(std::move(ends.first), routes, bad)));
    });
  };
  CHECK(message({.max_queue_time = 0s}) == "weft::http: max_queue_time must be positive");
  CHECK(message({.max_requests = 0}) == "weft::http: max_requests must be positive");
}

}  // namespace
