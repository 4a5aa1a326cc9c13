// How often the executor takes a lock that all Ps share, and how many Ps its searches look at, for
// each operation and for several numbers of Ps.
// usage: contention
#include <weft/io/http.h>
#include <weft/weft.h>

#include <array>
#include <chrono>
#include <cstdio>
#include <string_view>

namespace {

using namespace std::chrono_literals;
using weft::task;

task<long> fib(int n) {
  if (n < 2) co_return n;
  const auto [a, b] = co_await weft::when_all(fib(n - 1), fib(n - 2));
  co_return a + b;
}

// These give how many operations they made.
task<long> forks_beside_cancels() {
  const auto cancel_for_ever = []() -> task<> {
    for (;;) co_await weft::when_any(weft::sleep(1h), weft::yield());
  };
  co_await weft::when_any(fib(32),
                          weft::when_all(weft::go(cancel_for_ever), weft::go(cancel_for_ever)));
  co_return 3'524'577;
}

task<long> http() {
  constexpr int clients = 256, connections = 10, requests = 40;
  auto listener = weft::tcp_listener::bind("127.0.0.1:0");
  const auto hello = [](weft::http::request& /*asked*/) { return weft::http::text("hello"); };
  const auto visit = [&]() -> task<> {
    for (int i = 0; i < connections; ++i) {
      weft::tcp_stream server = co_await weft::tcp_stream::connect(listener.local_address());
      std::array<char, 512> answer{};
      for (int j = 0; j < requests; ++j) {
        co_await server.write_all("GET / HTTP/1.1\r\nHost: here\r\n\r\n");
        co_await server.read(answer);
      }
    }
  };
  co_await weft::when_any(weft::http::serve(listener, hello),
                          weft::with_scope([&](weft::scope& all) {
                            for (int i = 0; i < clients; ++i) all.go(visit);
                          }));
  co_return long{clients} * connections* requests;
}

task<long> timers() {
  constexpr int sleepers = 200, sleeps = 2000;
  co_await weft::with_scope([](weft::scope& all) {
    for (int i = 0; i < sleepers; ++i) {
      all.go([i]() -> task<> {
        for (int j = 0; j < sleeps; ++j) co_await weft::sleep(200us + i * 1us);
      });
    }
  });
  co_return long{sleepers} * sleeps;
}

void count(const char* name, task<long> (*work)()) {
  for (const unsigned procs : {2U, 16U, 128U}) {
    weft::runtime runtime({.procs = procs});
    const auto operations = static_cast<double>(runtime.run(work));
    const weft::statistics counted = runtime.stats();
    std::printf("%-20s %3u Ps: %.5f shared locks and %.4f Ps probed for each\n", name, procs,
                static_cast<double>(counted.shared_locks) / operations,
                static_cast<double>(counted.probed) / operations);
  }
}

}  // namespace

int main() {
  count("a fork", forks_beside_cancels);
  count("an HTTP request", http);
  count("a timer", timers);
}
