// What is left with no framework at all: the floor under the `echo` and `pipeline` workloads.
// usage: peer_limit WORKLOAD [PORT]
#include <arpa/inet.h>
#include <liburing.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <coroutine>
#include <cstdio>
#include <string>

namespace {

// The least that a generator can be: no nesting, no exceptions, no clean-up.
struct Numbers {
  struct promise_type {
    long value;
    Numbers get_return_object() {
      return {std::coroutine_handle<promise_type>::from_promise(*this)};
    }
    std::suspend_always initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    std::suspend_always yield_value(long v) { return value = v, std::suspend_always{}; }
    void unhandled_exception() {}
  };
  std::coroutine_handle<promise_type> frame;
};

[[gnu::noinline]] Numbers naturals() {
  for (long i = 0;; ++i) co_yield i;
}

long pipeline() {
  const auto source = naturals().frame;
  long sum = 0;
  for (long taken = 0; taken < 50'000'000;) {
    source.resume();
    if (const long v = source.promise().value * 3; v % 2 == 0) sum += v, ++taken;
  }
  return sum;
}

[[noreturn]] void echo(int port) {
  const sockaddr_in at{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
  const int listener = socket(AF_INET, SOCK_STREAM, 0), on = 1;
  setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  if (bind(listener, reinterpret_cast<const sockaddr*>(&at), sizeof at) || listen(listener, 4096))
    _exit(1);

  enum Step : std::uint64_t { accepted, received, sent };
  static std::array<std::array<char, 4096>, 20000> buffers;
  io_uring ring;
  io_uring_queue_init(4096, &ring, IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN);
  const auto next = [&](Step step, int fd) {
    io_uring_sqe* sqe = io_uring_get_sqe(&ring);
    sqe->user_data = step << 32 | fd;
    return sqe;
  };
  const auto receive = [&](int fd) {
    io_uring_sqe* sqe = next(received, fd);
    io_uring_prep_recv(sqe, fd, buffers[fd].data(), buffers[fd].size(), 0);
    sqe->ioprio |= IORING_RECVSEND_POLL_FIRST;
  };
  io_uring_prep_multishot_accept(next(accepted, listener), listener, nullptr, nullptr, 0);
  for (;;) {
    io_uring_submit_and_wait(&ring, 1);
    unsigned head = 0, seen = 0;
    io_uring_cqe* cqe = nullptr;
    io_uring_for_each_cqe(&ring, head, cqe) {
      ++seen;
      const auto step = cqe->user_data >> 32;
      const int fd = static_cast<int>(cqe->user_data), result = cqe->res;
      if (step == accepted)
        receive(result);
      else if (result <= 0)
        close(fd);
      else if (step == sent)
        receive(fd);
      else
        io_uring_prep_send(next(sent, fd), fd, buffers[fd].data(), result,
                           MSG_WAITALL | MSG_NOSIGNAL);
    }
    io_uring_cq_advance(&ring, seen);
  }
}

}  // namespace

int main(int, char** argv) {
  const std::string name = argv[1];
  if (name == "echo") echo(std::stoi(argv[2]));
  if (name != "pipeline") return 3;
  const auto start = std::chrono::steady_clock::now();
  const long answer = pipeline();
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
  std::printf("%ld %f\n", answer, took.count());
}
