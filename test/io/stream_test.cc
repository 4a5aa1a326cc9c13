#include <weft/io/stream.h>

#include <doctest/doctest.h>

#include <weft/io/buffered_reader.h>
#include <weft/io/buffered_writer.h>
#include <weft/io/memory_stream.h>
#include <weft/io/tcp_listener.h>
#include <weft/test/support/runtime.h>
#include <weft/test/support/stream_conformance.h>

namespace weft {
namespace {

task<std::pair<tcp_stream, tcp_stream>> tcp_pair() {
  auto listener = tcp_listener::bind("127.0.0.1:0");
  tcp_stream client = co_await tcp_stream::connect(listener.local_address());
  tcp_stream server = co_await listener.accept();
  co_return std::pair(std::move(client), std::move(server));
}

task<std::pair<memory_stream, memory_stream>> memory_pair() { co_return memory_stream::pair(1000); }

TEST_CASE("streams conform") {
  for (auto io : {io_kind::automatic, io_kind::epoll}) {
    run([] { return test::check_stream(tcp_pair); }, {.io = io});
    run([] { return test::check_stream(memory_pair); }, {.io = io});
  }
}

}  // namespace
}  // namespace weft
