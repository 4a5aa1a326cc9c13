// Sockets, pipes and TLS, with both ends in this process.
#include <array>
#include <functional>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <weft/io/tls.h>

#include "bench/cases/case.h"

namespace everyday {
namespace {

using weft::readable_stream;
using weft::tcp_stream;
using weft::writable_stream;

constexpr int64_t message_size = 64;
constexpr int64_t block_size = 64 * 1024;

template <weft::stream S>
using ends = std::pair<S, S>;

weft::task<ends<tcp_stream>> tcp_ends() {
  auto listener = weft::tcp_listener::bind("127.0.0.1:0");
  tcp_stream near = co_await tcp_stream::connect(listener.local_address());
  co_return ends<tcp_stream>(std::move(near), co_await listener.accept());
}

struct tls_sides {
  weft::task<ends<weft::tls_stream>> connect() const {
    auto [near, far] = co_await tcp_ends();
    auto [secured_near, secured_far] = co_await weft::when_all(
        client.handshake(std::move(near), "127.0.0.1"), server.handshake(std::move(far)));
    co_return ends<weft::tls_stream>(std::move(secured_near), std::move(secured_far));
  }

  weft::tls_client client{{.trusted = weft::pem::file(certificate_file), .resume_sessions = false}};
  weft::tls_server server{{weft::pem::file(certificate_file), weft::pem::file(key_file)}};
};

// How one side of a round trip waits for the other's message.
enum class reading : std::uint8_t { at_once, with_timeout, when_readable, after_select };

template <form F, reading how, readable_stream In, writable_stream Out>
F answer_messages(In* in, Out* out, int64_t count) {
  std::array<char, message_size> buffer;
  [[maybe_unused]] const weft::event stop;
  for (int64_t bytes = 0; bytes < count * message_size;) {
    if constexpr (how == reading::when_readable) co_await in->readable();
    if constexpr (how == reading::after_select) co_await weft::select(in->readable(), stop.wait());
    std::size_t size = 0;
    if constexpr (how == reading::with_timeout)
      size = co_await weft::timeout(30s, in->read(buffer));
    else
      size = co_await in->read(buffer);
    if (size == 0) throw std::runtime_error("the stream ended early");
    co_await out->write_all(std::span(buffer).first(size));
    bytes += size;
  }
  co_return 0;
}

template <form F, reading how = reading::at_once, readable_stream In, writable_stream Out>
F round_trips(In& near_in, Out& near_out, In& far_in, Out& far_out, int64_t count) {
  auto other = start(answer_messages<F, how, In, Out>, &far_in, &far_out, count);
  std::array<char, message_size> buffer{};
  int64_t bytes = 0;
  for (int64_t i = 0; i < count; ++i) {
    co_await near_out.write_all(buffer);
    bytes += co_await near_in.read(buffer);
  }
  co_await other;
  co_return bytes;
}

template <writable_stream Out>
task send_blocks(Out* out, int64_t count, int64_t size) {
  const std::string block(size, 'x');
  for (int64_t i = 0; i < count; ++i) co_await out->write_all(block);
  co_await weft::shutdown_stream(*out);
  co_return 0;
}

template <readable_stream In, writable_stream Out>
task transfer(Out& out, In& in, int64_t count, int64_t each = block_size) {
  auto sender = start(send_blocks<Out>, &out, count, each);
  std::vector<char> block(block_size);
  int64_t bytes = 0;
  while (const std::size_t size = co_await in.read(block)) bytes += size;
  co_await sender;
  co_return bytes;
}

template <form F, reading how = reading::at_once>
F tcp_round_trip(int64_t count) {
  auto [near, far] = co_await tcp_ends();
  co_return co_await round_trips<F, how>(near, near, far, far, count);
}

task tcp_round_trips_side_by_side(int64_t count) {
  return sum_of(50, [count] { return tcp_round_trip<task>(count / 50); });
}

template <int64_t each>
task tcp_one_way(int64_t count) {
  auto [near, far] = co_await tcp_ends();
  co_return co_await transfer(near, far, count, each);
}

task tcp_connections(int64_t count) {
  auto listener = weft::tcp_listener::bind("127.0.0.1:0");
  const weft::address where = listener.local_address();
  auto serving = weft::go(
      listener.serve([](tcp_stream peer) -> weft::task<> { co_await peer.write_all("hello\n"); }));
  std::array<char, message_size> buffer;
  int64_t bytes = 0;
  for (int64_t i = 0; i < count; ++i) {
    tcp_stream peer = co_await tcp_stream::connect(where);
    while (const std::size_t size = co_await peer.read(buffer)) bytes += size;
  }
  serving.cancel();
  try {
    co_await serving;
  } catch (const weft::cancelled&) {
  }
  co_return bytes;
}

task tcp_copy(int64_t count) {
  auto first = co_await tcp_ends();
  auto second = co_await tcp_ends();
  auto relay = weft::go([&]() -> weft::task<> {
    co_await weft::copy(first.second, second.first);
    second.first.shutdown();
  });
  const int64_t bytes = co_await transfer(first.first, second.second, count);
  co_await relay;
  co_return bytes;
}

template <form F>
F write_lines(tcp_stream* peer, int64_t count) {
  const std::string line = std::string(59, 'x') + '\n';
  weft::buffered_writer out(*peer);
  for (int64_t i = 0; i < count; ++i) co_await out.write_all(line);
  co_await out.shutdown();
  co_return 0;
}

template <form F, bool as_views = false>
F tcp_lines(int64_t count) {
  auto [near, far] = co_await tcp_ends();
  auto writer = start(write_lines<F>, &near, count);
  weft::buffered_reader in(far);
  int64_t bytes = 0;
  if constexpr (as_views) {
    while (const auto line = co_await in.read_line_view()) bytes += std::ssize(*line);
  } else {
    while (const auto line = co_await in.read_line()) bytes += std::ssize(*line);
  }
  co_await writer;
  co_return bytes;
}

task udp_round_trip(int64_t count) {
  auto far = weft::udp_socket::bind("127.0.0.1:0");
  auto near = weft::udp_socket::connect(far.local_address());
  auto other = weft::go([&]() -> weft::task<> {
    std::array<char, message_size> buffer;
    for (int64_t i = 0; i < count; ++i) {
      const weft::datagram got = co_await far.receive_from(buffer);
      co_await far.send_to(std::span(buffer).first(got.size), got.from);
    }
  });
  std::array<char, message_size> buffer{};
  int64_t bytes = 0;
  for (int64_t i = 0; i < count; ++i) {
    co_await near.send(buffer);
    bytes += (co_await near.receive_from(buffer)).size;
  }
  co_await other;
  co_return bytes;
}

task unix_round_trip(int64_t count) {
  auto [near, far] = weft::unix_stream::pair();
  co_return co_await round_trips<task>(near, near, far, far, count);
}

task unix_bulk(int64_t count) {
  auto [near, far] = weft::unix_stream::pair();
  co_return co_await transfer(near, far, count);
}

task pipe_round_trip(int64_t count) {
  auto [far_in, near_out] = weft::open_pipe();
  auto [near_in, far_out] = weft::open_pipe();
  co_return co_await round_trips<task>(near_in, near_out, far_in, far_out, count);
}

task pipe_bulk(int64_t count) {
  auto [in, out] = weft::open_pipe();
  co_return co_await transfer(out, in, count);
}

task memory_round_trip(int64_t count) {
  auto [near, far] = weft::memory_stream::pair();
  co_return co_await round_trips<task>(near, near, far, far, count);
}

task tls_handshakes(int64_t count) {
  const tls_sides sides;
  restart_clock();
  int64_t bytes = 0;
  for (int64_t i = 0; i < count; ++i) {
    auto [near, far] = co_await sides.connect();
    bytes += co_await round_trips<task>(near, near, far, far, 1);
    co_await weft::when_all(near.close(), far.close());
  }
  co_return bytes;
}

task tls_round_trip(int64_t count) {
  const tls_sides sides;
  auto [near, far] = co_await sides.connect();
  restart_clock();
  co_return co_await round_trips<task>(near, near, far, far, count);
}

task tls_bulk(int64_t count) {
  const tls_sides sides;
  auto [near, far] = co_await sides.connect();
  restart_clock();
  co_return co_await transfer(far, near, count);
}

const auto stream_cases = std::to_array<timed_case>({
    {"tcp_round_trip/one", tcp_round_trip<task>, tcp_round_trip<plain>},
    {"tcp_round_trip/timeout", tcp_round_trip<task, reading::with_timeout>},
    {"tcp_round_trip/readable", tcp_round_trip<task, reading::when_readable>},
    {"tcp_round_trip/select", tcp_round_trip<task, reading::after_select>},
    {"tcp_round_trip/fifty", tcp_round_trips_side_by_side},
    {"tcp_bulk", tcp_one_way<block_size>},
    {"tcp_small_writes", tcp_one_way<message_size>},
    {"tcp_connect", tcp_connections},
    {"tcp_copy", tcp_copy},
    {"tcp_lines/owned", tcp_lines<task>, tcp_lines<plain>},
    {"tcp_lines/views", tcp_lines<task, true>},
    {"udp_round_trip", udp_round_trip},
    {"unix/round_trip", unix_round_trip},
    {"unix/bulk", unix_bulk},
    {"pipe/round_trip", pipe_round_trip},
    {"pipe/bulk", pipe_bulk},
    {"memory_stream", memory_round_trip},
    {"tls_handshake", tls_handshakes},
    {"tls_round_trip", tls_round_trip},
    {"tls_bulk", tls_bulk},
});

}  // namespace
}  // namespace everyday
