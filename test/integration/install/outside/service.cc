// A service as a user would write it, which also plays its own clients. It prints "served" once
// every answer was right.
#include <weft/weft.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

constexpr int client_count = 8;
constexpr int rounds = 50;

void require(bool holds, const char* what) {
  if (!holds) throw std::runtime_error(what);
}

std::string doubled_by_a_greenlet(char letter) {
  weft::greenlet doubler([](char given) { return std::string(2, given); });
  return doubler.switch_to(letter).as<std::string>();
}

// A fiber. It waits inside a catch block, and may wake on another thread.
void double_bytes(weft::tcp_stream peer) {
  std::array<char, 1> byte{};
  while (weft::wait(peer.read(byte)) != 0) {
    try {
      throw std::runtime_error(doubled_by_a_greenlet(byte[0]));
    } catch (const std::runtime_error& thrown) {
      const int mine = static_cast<unsigned char>(byte[0]);
      errno = mine;
      weft::wait(weft::yield());
      require(errno == mine, "errno did not follow the fiber");
      weft::wait(peer.write_all(std::string(thrown.what())));
    }
  }
}

weft::task<> ask(weft::address server, char letter, weft::channel<std::string> answers) {
  auto peer = co_await weft::tcp_stream::connect(server);
  const std::string question(1, letter);
  std::string heard;
  std::array<char, 2> buffer{};
  for (std::size_t round = 1; round <= rounds; ++round) {
    co_await peer.write_all(question);
    while (heard.size() < 2 * round) {
      const std::size_t n = co_await peer.read(buffer);
      require(n != 0, "the server hung up");
      heard.append(buffer.data(), n);
    }
  }
  co_await answers.send(std::move(heard));
}

weft::task<> ask_all(weft::address server) {
  const weft::channel<std::string> answers;
  for (int i = 0; i < client_count; ++i) weft::go(ask, server, static_cast<char>('a' + i), answers);
  for (int i = 0; i < client_count; ++i) {
    const auto answer = co_await answers.recv();
    require(*answer == std::string(2 * rounds, answer->front()), "a wrong answer");
  }
}

weft::task<> serve_and_ask() {
  auto listener = weft::tcp_listener::bind("127.0.0.1:0");
  auto handler = [](weft::tcp_stream peer) {
    return weft::as_fiber(double_bytes, std::move(peer));
  };
  co_await weft::when_any(listener.serve(handler), ask_all(listener.local_address()));

  // An exception that the library makes, caught here by its type.
  const weft::channel<std::string> closed;
  closed.close();
  try {
    co_await closed.send("lost");
  } catch (const weft::channel_closed&) {
    std::puts("served");
  }
}

}  // namespace

int main() {
  weft::run(serve_and_ask, {.procs = 2});
  return 0;
}
