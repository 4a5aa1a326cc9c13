// A route that computes, beside others that do not.
#include <doctest/doctest.h>

#include <atomic>

#include <weft/io/http.h>
#include <weft/test/support/runtime.h>
#include <weft/weft.h>

namespace {

using namespace std::chrono_literals;
using namespace weft;

TEST_CASE("a route that spins gets its own requests deferred, and no other route's") {
  std::atomic<bool> stop = false;
  http::router routes;
  routes.get("/ping", [](http::request& /*asked*/) { return http::text("pong"); });
  routes.get("/spin", [&](http::request& /*asked*/) {
    // Relaxed, since a sanitizer may block a thread in any other load.
    while (!stop.load(std::memory_order_relaxed)) {
    }
    return http::text("done");
  });
  const auto ask = [&](const char* path) -> task<> {
    http::request asked("GET", path);
    co_await routes(asked);
  };
  run(with_scope([&](scope& all) -> task<> {
        const auto start = [&](const char* path) { return all.go(ask, path); };
        // One by one, so that each after the second is known by its route.
        for (int i = 0; i < 100 && stats().deferred == 0; ++i) {
          start("/spin");
          co_await sleep(20ms);
        }
        CHECK(stats().deferred != 0);
        const auto ping = start("/ping");
        co_await test::until([&] { return ping.done(); });
        stop = true;
      }),
      // With half of max_threads computing, no G that is deferred is tried.
      {.procs = 1, .max_threads = 9, .max_computing = 4});
}

}  // namespace
