// The yardstick's workloads on Boost.Context, Boost.Fiber and Boost.Asio, on one thread.
// usage: peer_boost WORKLOAD [PORT]
#include <array>
#include <chrono>
#include <cstdio>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include <boost/asio.hpp>
#include <boost/context/fiber.hpp>
#include <boost/fiber/all.hpp>

namespace {

namespace asio = boost::asio;
namespace fibers = boost::fibers;
constexpr long million = 1'000'000;

template <class Body>
fibers::fiber start(Body body) {
  static fibers::pooled_fixedsize_stack stacks(16 * 1024);
  return fibers::fiber(fibers::launch::dispatch, std::allocator_arg, stacks, std::move(body));
}

long switching() {
  long sum = 0;
  boost::context::fiber other([&](boost::context::fiber&& back) -> boost::context::fiber {
    for (;;) {
      ++sum;
      back = std::move(back).resume();
    }
  });
  for (long i = 0; i < 10 * million; ++i) other = std::move(other).resume();
  return sum;
}

long spawn() {
  long ran = 0;
  for (long i = 0; i < million; ++i) start([&] { ++ran; }).detach();
  while (ran < million) boost::this_fiber::yield();
  return ran;
}

long pingpong() {
  fibers::unbuffered_channel<long> ping, pong;
  auto other = start([&] {
    for (long v : ping) pong.push(v + 1);
  });
  long v = 0;
  for (long i = 0; i < million; ++i) {
    ping.push(v);
    v = pong.value_pop();
  }
  ping.close();
  other.join();
  return v;
}

long mpmc() {
  fibers::buffered_channel<long> queue(1024);
  std::vector<fibers::fiber> producers, consumers;
  long total = 0;
  for (int k = 0; k < 4; ++k) {
    producers.push_back(start([&] {
      for (long i = 0; i < million; ++i) queue.push(i);
    }));
    consumers.push_back(start([&] {
      for (long v : queue) total += v;
    }));
  }
  for (auto& producer : producers) producer.join();
  queue.close();
  for (auto& consumer : consumers) consumer.join();
  return total;
}

long yield() {
  std::vector<fibers::fiber> all;
  long total = 0;
  for (int k = 0; k < 100; ++k)
    all.push_back(start([&] {
      for (int i = 0; i < 100'000; ++i, ++total) boost::this_fiber::yield();
    }));
  for (auto& one : all) one.join();
  return total;
}

using Executor = asio::io_context::executor_type;
using Socket = asio::basic_stream_socket<asio::ip::tcp, Executor>;
constexpr asio::use_awaitable_t<Executor> awaiting;

asio::awaitable<void, Executor> echo_connection(Socket socket) {
  socket.set_option(asio::ip::tcp::no_delay(true));
  std::array<char, 4096> buffer;
  for (;;) {
    const auto n = co_await socket.async_read_some(asio::buffer(buffer), awaiting);
    co_await asio::async_write(socket, asio::buffer(buffer, n), awaiting);
  }
}

asio::awaitable<void, Executor> echo(Executor executor, unsigned short port) {
  asio::basic_socket_acceptor<asio::ip::tcp, Executor> acceptor(
      executor, {asio::ip::address_v4::loopback(), port});
  for (;;)
    asio::co_spawn(executor, echo_connection(co_await acceptor.async_accept(awaiting)),
                   asio::detached);
}

}  // namespace

int main(int, char** argv) {
  const std::string name = argv[1];
  if (name == "echo") {
    asio::io_context context(BOOST_ASIO_CONCURRENCY_HINT_UNSAFE);
    asio::co_spawn(context.get_executor(), echo(context.get_executor(), std::stoi(argv[2])),
                   asio::detached);
    return static_cast<int>(context.run());
  }
  const std::map<std::string, long (*)()> workloads{{"switch", switching},
                                                    {"spawn", spawn},
                                                    {"pingpong", pingpong},
                                                    {"mpmc", mpmc},
                                                    {"yield", yield}};
  if (!workloads.contains(name)) return 3;
  const auto start = std::chrono::steady_clock::now();
  const long answer = workloads.at(name)();
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
  std::printf("%ld %f\n", answer, took.count());
}
