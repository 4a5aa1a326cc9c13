// Open-loop HTTP load for 127.0.0.1: requests fall due at a fixed rate, whatever the server does.
// Each takes a keep-alive connection that is free, and its latency counts from when it was due.
// usage: open_load PORT PATH BODY CONNECTIONS REQUESTS_PER_SECOND SECONDS
// prints: the p50 and p99 of the answers with status 200 and that body, in milliseconds, how many
// of those came each second, and the share that got 503. Any other answer is an error.
#include <poll.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "loopback.h"

namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

[[noreturn]] void fail(std::string_view why) {
  std::fprintf(stderr, "open_load: %.*s\n", static_cast<int>(why.size()), why.data());
  std::exit(1);
}

struct Connection {
  int fd = -1;
  double due = 0;
  std::string received;
};

// The body, once the whole response has come.
std::optional<std::string_view> body_of(std::string_view response) {
  constexpr std::string_view length_field = "\r\nContent-Length: ";
  const auto header_end = response.find("\r\n\r\n"), field = response.find(length_field);
  if (header_end == response.npos) return std::nullopt;
  if (field > header_end) fail("a response has no Content-Length");
  const std::string_view body = response.substr(header_end + 4);
  if (body.size() < std::strtoul(&response[field + length_field.size()], nullptr, 10))
    return std::nullopt;
  return body;
}

class Load {
 public:
  Load(int port, const std::string& path, std::string body, int connections)
      : port_(port),
        request_("GET " + path + " HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n"),
        body_(std::move(body)),
        connections_(connections) {
    for (Connection& each : connections_) {
      open(each);
      free_.push_back(&each);
    }
  }

  void run(double rate, double seconds) {
    const auto total = static_cast<std::size_t>(rate * seconds);
    began_ = Clock::now();
    for (std::size_t sent = 0; latencies_.size() + refused_ < total;) {
      for (; sent < total && !free_.empty() && sent / rate <= elapsed(); ++sent) ask(sent / rate);
      const bool can_send = sent < total && !free_.empty();
      if (!receive(can_send ? sent / rate - elapsed() : 30) && !can_send) fail("no answer came");
    }
    const std::size_t good = latencies_.size();
    if (good == 0) fail("every request was refused");
    std::sort(latencies_.begin(), latencies_.end());
    std::printf("%.1f %.1f %.1f %.4f\n", latencies_[good / 2] * 1e3,
                latencies_[good * 99 / 100] * 1e3, good / elapsed(), double(refused_) / total);
  }

 private:
  double elapsed() const { return Seconds(Clock::now() - began_).count(); }

  void open(Connection& c) {
    c.fd = connect_loopback(port_);
    epoll_event wanted{EPOLLIN, {.ptr = &c}};
    checked(epoll_ctl(poller_, EPOLL_CTL_ADD, c.fd, &wanted), "epoll_ctl");
  }

  void ask(double due) {
    Connection& c = *free_.back();
    free_.pop_back();
    c.due = due;
    checked(send(c.fd, request_.data(), request_.size(), MSG_NOSIGNAL), "send");
  }

  // False if nothing came in that time.
  bool receive(double seconds) {
    const long nanoseconds = std::max(seconds, 0.0) * 1e9;
    const timespec most{nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000};
    pollfd any{poller_, POLLIN, 0};
    ppoll(&any, 1, &most, nullptr);
    std::array<epoll_event, 256> events;
    const int count = checked(epoll_wait(poller_, events.data(), events.size(), 0), "epoll_wait");
    for (int i = 0; i < count; ++i) read_from(*static_cast<Connection*>(events[i].data.ptr));
    return count > 0;
  }

  void read_from(Connection& c) {
    std::array<char, 1024> buffer;
    const long size = checked(read(c.fd, buffer.data(), buffer.size()), "read");
    if (size == 0) fail("the server closed a connection");
    const auto body = body_of(c.received.append(buffer.data(), size));
    if (!body) return;
    if (c.received.starts_with("HTTP/1.1 200 ") && *body == body_)
      latencies_.push_back(elapsed() - c.due);
    else if (c.received.starts_with("HTTP/1.1 503 "))
      ++refused_;
    else
      fail("a wrong answer: " + c.received);
    if (c.received.find("\r\nConnection: close") != c.received.npos) {
      close(c.fd);
      open(c);
    }
    c.received.clear();
    free_.push_back(&c);
  }

  int port_;
  std::string request_, body_;
  int poller_ = checked(epoll_create1(0), "epoll_create1");
  std::vector<Connection> connections_;
  std::vector<Connection*> free_;
  Clock::time_point began_;
  std::vector<double> latencies_;
  std::size_t refused_ = 0;
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 7) fail("usage: open_load PORT PATH BODY CONNECTIONS REQUESTS_PER_SECOND SECONDS");
  const int connections = std::atoi(argv[4]);
  const double rate = std::atof(argv[5]), seconds = std::atof(argv[6]);
  if (connections < 1 || rate <= 0 || seconds <= 0) fail("the numbers must be positive");
  Load(std::atoi(argv[1]), argv[2], argv[3], connections).run(rate, seconds);
}
