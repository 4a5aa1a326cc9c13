// usage: sim_seeds [SEEDS]
// Prints how many seeds a second the simulator gets through. In each, two clients on one host look
// up an echo server on another, connect, and make five round trips.
#include <weft/io/sim.h>
#include <weft/weft.h>

#include <chrono>
#include <cstdio>
#include <stdexcept>
#include <string>

#include "bench/echo.h"

namespace {

weft::task<> server() {
  auto listener = weft::tcp_listener::bind("[::]:7");
  co_await listener.serve(bench::echo);
}

weft::task<> client() {
  weft::tcp_stream peer = co_await weft::tcp_stream::connect("server:7");
  weft::buffered_reader in(peer);
  for (int trip = 0; trip < 5; ++trip) {
    co_await peer.write_all("hello, simulator\n");
    const auto line = co_await in.read_line();
    if (line != "hello, simulator") throw std::runtime_error("the echo is wrong");
  }
}

weft::task<> scenario() {
  weft::sim::add_host("server", server);
  co_await weft::when_all(client(), client());
}

}  // namespace

int main(int argc, char** argv) try {
  const std::uint64_t seeds = argc > 1 ? std::stoull(argv[1]) : 20'000;
  const auto start = std::chrono::steady_clock::now();
  weft::sim::explore(scenario, {.seeds = seeds});
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
  std::printf("%.0f seeds a second\n", static_cast<double>(seeds) / took.count());
  return 0;
} catch (const std::exception& error) {
  (void)std::fprintf(stderr, "sim_seeds: %s\n", error.what());
  return 1;
}
