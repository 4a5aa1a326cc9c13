// Closed-loop TCP echo client for 127.0.0.1. Every reply is compared with what was sent.
// usage: echo_load PORT CONNECTIONS BYTES SECONDS
// prints: round trips per second, then p50, p99 and maximum latency in microseconds
#include <liburing.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

#include "loopback.h"

namespace {

using Clock = std::chrono::steady_clock;

struct Connection {
  int fd = -1;
  std::string sent, received;
  Clock::time_point sent_at;
  std::uint64_t round = 0;
};

[[noreturn]] void fail(const char* why) {
  std::fprintf(stderr, "echo_load: %s\n", why);
  std::exit(1);
}

void start_round(io_uring& ring, Connection& c, Clock::time_point now) {
  ++c.round;
  std::memcpy(c.sent.data(), &c.round, sizeof c.round);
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
  if (argc != 5) fail("usage: echo_load PORT CONNECTIONS BYTES SECONDS");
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
    c.sent.assign(bytes, static_cast<char>(c.fd));
    c.received.resize(bytes);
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
      if (c == nullptr || cqe->res != bytes) fail("a connection broke");
      if (c->received != c->sent) fail("a reply differs from its request");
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
