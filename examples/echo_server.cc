// Sends back whatever it receives, with one task for each connection.
//
//   tools/run echo_server [--listen HOST:PORT]
#include <weft/weft.h>

#include <array>
#include <cstdio>
#include <span>

#include "examples/command_line.h"

namespace {

weft::task<> echo(weft::tcp_stream peer) {
  std::array<char, 4096> buffer;
  while (const std::size_t n = co_await peer.read(buffer))
    co_await peer.write_all(std::span(buffer).first(n));
}

}  // namespace

int main(int argc, char** argv) {
  example::command_line line(argc, argv, "[--listen HOST:PORT]");
  const std::string listen = line.option("--listen", "127.0.0.1:7000");
  return line.run([&]() -> weft::task<> {
    auto listener = example::listen(listen, "nc");
    co_await listener.serve(echo);
  });
}
