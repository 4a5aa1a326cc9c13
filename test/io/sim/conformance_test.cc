// The suites that the kernel's pollers and streams pass, on the simulated ones.
#include <weft/io/net/unix_socket.h>
#include <weft/io/sim/doctest.h>
#include <weft/io/stream/pipe.h>
#include <weft/test/support/poller_conformance.h>
#include <weft/test/support/stream_conformance.h>

void weft::test::on_each_poller(const std::function<task<>()>& body) {
  explore_test(body, {.sim = {.seeds = 1 + scaled(4)}});
}

namespace {

using namespace weft;
using namespace weft::test;

task<std::pair<tcp_stream, tcp_stream>> pair_across(sim::host far) {
  tcp_listener listener = co_await far.go([] { return tcp_listener::bind("0.0.0.0:0"); });
  auto [near, accepted] = co_await when_all(
      tcp_stream::connect(far.v4(listener.local_address().port())), listener.accept());
  co_return std::pair(std::move(near), std::move(accepted));
}

WEFT_SIM_TEST_CASE("TCP between two hosts is a stream", .sim = {.seeds = scaled(10)}) {
  const sim::host far = sim::add_host("far");
  sim::set_link(
      {.latency = std::chrono::microseconds(10), .jitter = std::chrono::microseconds(10)});
  co_await check_stream([&] { return pair_across(far); });
}

WEFT_SIM_TEST_CASE("Unix sockets and pipes are streams", .sim = {.seeds = scaled(10)}) {
  co_await check_stream([]() -> task<std::pair<unix_stream, unix_stream>> {
    unix_listener listener = unix_listener::bind("no/such/directory/socket");
    unix_stream near = co_await unix_stream::connect("no/such/directory/socket");
    unix_stream far = co_await listener.accept();
    co_return std::pair(std::move(near), std::move(far));
  });
  co_await check_one_way_stream([]() -> task<std::pair<pipe_writer, pipe_reader>> {
    auto [reader, writer] = open_pipe();
    co_return std::pair(std::move(writer), std::move(reader));
  });
}

}  // namespace
