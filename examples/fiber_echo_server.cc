// An echo server whose handler is a plain function, on a fiber for each connection.
//
//   tools/run fiber_echo_server [ADDRESS]      # 127.0.0.1:7000 by default
#include <weft/weft.h>

#include <array>
#include <exception>
#include <iostream>
#include <span>

namespace {

void echo(weft::tcp_stream peer) {
  std::array<char, 4096> buffer;
  while (const std::size_t n = weft::wait(peer.read(buffer)))
    weft::wait(peer.write_all(std::span(buffer).first(n)));
}

}  // namespace

int main(int argc, char** argv) try {
  auto listener = weft::tcp_listener::bind(argc > 1 ? argv[1] : "127.0.0.1:7000");
  std::cout << "listening on " << listener.local_address().to_string() << '\n' << std::flush;
  weft::run(
      listener.serve([](weft::tcp_stream peer) { return weft::as_fiber(echo, std::move(peer)); }));
} catch (const std::exception& error) {
  std::cerr << "fiber_echo_server: " << error.what() << '\n';
  return 1;
}
