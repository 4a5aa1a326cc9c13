// Forwards each connection to another address. When one side stops writing, the other is told, and
// can still answer. On SIGINT or SIGTERM, open connections get five seconds to finish.
//
//   tools/run tcp_proxy [--listen HOST:PORT] [--to HOST:PORT]
#include <weft/weft.h>

#include <chrono>
#include <string>

#include "examples/command_line.h"

namespace {

using namespace std::chrono_literals;

weft::task<> forward(weft::tcp_stream& from, weft::tcp_stream& to) {
  co_await weft::copy(from, to);
  to.shutdown();
}

// A plain close would pass a stream that was cut off, or never began, for a whole one.
weft::task<> relay(weft::tcp_stream client, std::string target) {
  weft::tcp_stream server;
  try {
    server = co_await weft::timeout(10s, weft::tcp_stream::connect(target));
  } catch (...) {
    client.reset();
    throw;
  }
  try {
    co_await weft::when_all(forward(client, server), forward(server, client));
  } catch (...) {
    client.reset();
    server.reset();
    throw;
  }
}

}  // namespace

int main(int argc, char** argv) {
  example::command_line line(argc, argv, "[--listen HOST:PORT] [--to HOST:PORT]");
  const std::string listen = line.option("--listen", "127.0.0.1:7002");
  const std::string target = line.option("--to", "127.0.0.1:7000");
  return line.run([&]() -> weft::task<> {
    // A mistake in the target shows now, and not with the first client.
    co_await weft::resolve(target);
    weft::signal_set stop{SIGINT, SIGTERM};
    auto listener = example::listen(listen, "nc");
    const auto handler = [&](weft::tcp_stream client) { return relay(std::move(client), target); };
    const weft::serve_options settings{.drain_timeout = 5s};
    co_await weft::when_any(listener.serve(handler, settings), stop.next());
  });
}
