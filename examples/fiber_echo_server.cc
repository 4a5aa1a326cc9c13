// An echo server whose handler is a plain function, on a fiber for each connection.
//
//   tools/run fiber_echo_server [--listen HOST:PORT]
#include <weft/weft.h>

#include <array>
#include <span>
#include <string>
#include <utility>

#include "examples/command_line.h"

namespace {

void echo(weft::tcp_stream peer) {
  std::array<char, 4096> buffer;
  while (const std::size_t n = weft::wait(peer.read(buffer)))
    weft::wait(peer.write_all(std::span(buffer).first(n)));
}

}  // namespace

int main(int argc, char** argv) {
  example::command_line line(argc, argv, "[--listen HOST:PORT]");
  const std::string listen = line.option("--listen", "127.0.0.1:7000");
  return line.run([&]() -> weft::task<> {
    auto listener = example::listen(listen, "nc");
    co_await listener.serve(
        [](weft::tcp_stream peer) { return weft::as_fiber(echo, std::move(peer)); });
  });
}
