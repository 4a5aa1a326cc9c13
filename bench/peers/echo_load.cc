// Closed-loop TCP echo client for 127.0.0.1. Every reply is compared with what was sent.
// usage: echo_load PORT CONNECTIONS BYTES SECONDS [websocket]
// With `websocket` it asks for /ws, and sends text messages.
// prints: round trips per second, then p50, p99 and maximum latency in microseconds
#include <liburing.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "loopback.h"

namespace {

using Clock = std::chrono::steady_clock;

struct Connection {
  int fd = -1;
  std::string sent, expected, received;
  Clock::time_point sent_at;
  std::uint64_t round = 0;
};

[[noreturn]] void fail(const char* why) {
  std::fprintf(stderr, "echo_load: %s\n", why);
  std::exit(1);
}

void switch_to_websocket(Connection& c) {
  const std::string request =
      "GET /ws HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
      "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\r\n";
  checked(send(c.fd, request.data(), request.size(), 0), "send");
  std::string answer(1024, '\0');
  checked(recv(c.fd, answer.data(), answer.size(), 0), "recv");
  if (!answer.starts_with("HTTP/1.1 101")) fail("the server does not speak WebSocket");

  const std::size_t size = c.sent.size();
  if (size > 65535) fail("a message has at most 65535 bytes");
  std::string head = {'\x81', static_cast<char>(std::min<std::size_t>(size, 126))};
  if (size >= 126) head += {static_cast<char>(size >> 8), static_cast<char>(size)};
  c.expected.insert(0, head);
  head[1] |= '\x80';
  const std::string mask = "mask";
  for (std::size_t i = 0; i < size; ++i) c.sent[i] ^= mask[i % 4];
  c.sent.insert(0, head + mask);
}

void start_round(io_uring& ring, Connection& c, Clock::time_point now) {
  ++c.round;
  // The last eight bytes count the rounds, in ASCII. A mask stays as it is under the change.
  for (std::size_t i = 1; i <= 8; ++i) {
    char& plain = c.expected[c.expected.size() - i];
    const char digit = static_cast<char>('0' + (c.round >> (3 * i - 3)) % 8);
    c.sent[c.sent.size() - i] ^= plain ^ digit;
    plain = digit;
  }
  c.sent_at = now;
  io_uring_sqe* sqe = io_uring_get_sqe(&ring);
  io_uring_prep_send(sqe, c.fd, c.sent.data(), c.sent.size(), MSG_WAITALL | MSG_NOSIGNAL);
  io_uring_sqe_set_data(sqe, nullptr);
  sqe->flags |= IOSQE_CQE_SKIP_SUCCESS;
  sqe = io_uring_get_sqe(&ring);
  io_uring_prep_recv(sqe, c.fd, c.received.data(), c.received.size(), MSG_WAITALL);
  io_uring_sqe_set_data(sqe, &c);
  sqe->ioprio |= IORING_RECVSEND_POLL_FIRST;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 5) fail("usage: echo_load PORT CONNECTIONS BYTES SECONDS [websocket]");
  const int count = std::atoi(argv[2]), bytes = std::atoi(argv[3]);
  const std::chrono::duration<double> length(std::atof(argv[4]));
  if (count < 1 || count > 16000 || bytes < 8) fail("1 to 16000 connections, 8 bytes or more");

  io_uring ring;
  if (io_uring_queue_init(2 * count, &ring,
                          IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN))
    fail("no io_uring");
  std::vector<Connection> connections(count);
  for (Connection& c : connections) {
    c.fd = connect_loopback(std::atoi(argv[1]));
    c.expected = c.sent.assign(bytes, static_cast<char>('a' + c.fd % 26));
    if (argc > 5) switch_to_websocket(c);
    c.received.resize(c.expected.size());
  }

  std::vector<float> micros;
  const auto start = Clock::now();
  for (Connection& c : connections) start_round(ring, c, start);
  for (int open = count; open > 0;) {
    io_uring_cqe* cqe = nullptr;
    __kernel_timespec patience{5, 0};
    io_uring_submit_and_wait_timeout(&ring, &cqe, 1, &patience, nullptr);
    const auto now = Clock::now();
    if (now - start > length + std::chrono::seconds(5)) fail("a connection got no answer");
    unsigned head = 0, seen = 0;
    io_uring_for_each_cqe(&ring, head, cqe) {
      ++seen;
      auto* c = static_cast<Connection*>(io_uring_cqe_get_data(cqe));
      if (c == nullptr || cqe->res != std::ssize(c->received)) fail("a connection broke");
      if (c->received != c->expected) fail("a reply differs from its request");
      micros.push_back(std::chrono::duration<float, std::micro>(now - c->sent_at).count());
      if (now - start < length)
        start_round(ring, *c, now);
      else
        --open;
    }
    io_uring_cq_advance(&ring, seen);
  }
  const double seconds = std::chrono::duration<double>(Clock::now() - start).count();
  std::sort(micros.begin(), micros.end());
  std::printf("%.0f %.0f %.0f %.0f\n", micros.size() / seconds, micros[micros.size() / 2],
              micros[micros.size() * 99 / 100], micros.back());
}
