// The workloads on channels and events.
#include <array>
#include <atomic>
#include <chrono>

#include "bench/yardstick/workload.h"

namespace {

using bench::million;
using std::int64_t;
using weft::task;
using numbers = weft::channel<int64_t>;

task<> add_one(numbers ping, numbers pong) {
  while (const auto got = co_await ping.recv()) co_await pong.send(*got + 1);
}

task<int64_t> pingpong() {
  const numbers ping;
  const numbers pong;
  weft::go(add_one, ping, pong);
  int64_t count = 0;
  for (int64_t i = 0; i < million; ++i) {
    co_await ping.send(count);
    count = (co_await pong.recv()).value();
  }
  co_return count;
}

task<int64_t> pingpong_fiber() {
  const numbers ping;
  const numbers pong;
  weft::go_fiber([ping, pong] {
    while (const auto got = weft::wait(ping.recv())) weft::wait(pong.send(*got + 1));
  });
  co_return co_await weft::go_fiber([&] {
    int64_t count = 0;
    for (int64_t i = 0; i < million; ++i) {
      weft::wait(ping.send(count));
      count = weft::wait(pong.recv()).value();
    }
    return count;
  });
}

task<int64_t> with_timeout() {
  const numbers ping;
  const numbers pong;
  weft::go(add_one, ping, pong);
  int64_t count = 0;
  for (int64_t i = 0; i < million; ++i) {
    co_await ping.send(count);
    count = (co_await weft::timeout(std::chrono::minutes(1), pong.recv())).value();
  }
  co_return count;
}

task<> produce(numbers queue) {
  for (int64_t i = 0; i < million; ++i) co_await queue.send(i);
}

task<int64_t> consume(numbers queue) {
  int64_t sum = 0;
  while (const auto got = co_await queue.recv()) sum += *got;
  co_return sum;
}

task<int64_t> mpmc() {
  const numbers queue(1024);
  std::array<weft::join_handle<>, 4> producers;
  std::array<weft::join_handle<int64_t>, 4> consumers;
  for (std::size_t i = 0; i < producers.size(); ++i) {
    producers[i] = weft::go(produce(queue));
    consumers[i] = weft::go(consume(queue));
  }
  for (auto& producer : producers) co_await producer;
  queue.close();
  int64_t total = 0;
  for (auto& consumer : consumers) total += co_await consumer;
  co_return total;
}

struct crowd {
  weft::event gate;
  weft::wait_group arrived{million};
  weft::wait_group left{million};
  std::atomic<int64_t> ran = 0;
};

task<> wait_at_gate(crowd& all) {
  all.arrived.done();
  co_await all.gate.wait();
  all.ran.fetch_add(1, std::memory_order_relaxed);
  all.left.done();
}

task<int64_t> parked() {
  crowd all;
  for (int64_t i = 0; i < million; ++i) weft::go(wait_at_gate(all));
  co_await all.arrived.wait();
  all.gate.set();
  co_await all.left.wait();
  co_return all.ran;
}

const std::array<bench::workload, 5> listed{{
    {"pingpong", pingpong},
    {"pingpong_fiber", pingpong_fiber},
    {"timeout", with_timeout},
    {"mpmc", mpmc},
    {"parked", parked},
}};

}  // namespace
