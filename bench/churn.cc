// Serves many short loopback connections, a quarter of them reset midway, and checks that
// descriptors and heap memory are back where they began. Exits with 1 if they are not.
//
//   bazel run //bench:churn -- [CONNECTIONS]        100,000 by default
#include <malloc.h>
#include <weft/weft.h>

#include <atomic>
#include <charconv>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "bench/echo.h"

namespace {

using namespace std::chrono_literals;

constexpr long clients = 50;
// What two Ps' caches of frames and tables of requests may still grow by after the warm-up.
constexpr long allowed_growth = 512 * 1024;

struct usage {
  long descriptors = std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  long heap = static_cast<long>(mallinfo2().uordblks + mallinfo2().hblkhd);
};

weft::task<> visit(weft::address server, long times) {
  for (long turn = 0; turn < times; ++turn) {
    weft::tcp_stream peer = co_await weft::tcp_stream::connect(server);
    weft::buffered_reader replies(peer);
    co_await peer.write_all("hello\n");
    const auto reply = co_await replies.read_line();
    if (reply != "hello") throw std::runtime_error("a wrong reply");
    if (turn % 4 == 0) {
      co_await peer.write_all("half a li");
      peer.reset();
    } else {
      peer.shutdown();
      co_await replies.read_to_end();
    }
  }
}

// A listener for each batch, so that connections in TIME_WAIT never use up the ports.
weft::task<> serve_batch(long count) {
  auto listener = weft::tcp_listener::bind("127.0.0.1:0");
  std::vector<weft::task<>> visitors;
  visitors.reserve(clients);
  for (long i = 0; i < clients; ++i)
    visitors.push_back(visit(listener.local_address(), (count + i) / clients));
  const weft::serve_options settings{.drain_timeout = 10s};
  co_await weft::when_any(listener.serve(bench::echo, settings),
                          weft::when_all(std::move(visitors)));
}

weft::task<int> churn(long connections, const std::atomic<long>& resets) {
  constexpr long batch = 10'000;
  co_await serve_batch(1000);
  const usage before;
  const long earlier_resets = resets;
  for (long left = connections; left > 0; left -= batch)
    co_await weft::timeout(2min, serve_batch(std::min(left, batch)));
  const usage after;
  std::printf("%ld connections on %s; the server saw %ld reset\n", connections,
              std::string(weft::poller_name()).c_str(), resets - earlier_resets);
  std::printf("descriptors: %ld before, %ld after\nheap bytes:  %ld before, %ld after\n",
              before.descriptors, after.descriptors, before.heap, after.heap);
  co_return after.descriptors == before.descriptors&& after.heap - before.heap <= allowed_growth
      ? 0
      : 1;
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view text = argc > 1 ? argv[1] : "100000";
  long connections = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), connections);
  if (argc > 2 || error != std::errc() || end != text.end() || connections < 1 ||
      connections > 10'000'000) {
    std::fputs("usage: churn [CONNECTIONS], from 1 to 10000000\n", stderr);
    return 2;
  }
  std::atomic<long> resets = 0;
  return weft::run(
      [&] { return churn(connections, resets); },
      {.procs = 2, .on_error = [&](auto /*context*/, const auto& /*error*/) { ++resets; }});
}
