// What takes no memory from the heap, and what goes on when the heap has none to give.
#include <doctest/doctest.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <new>
#include <vector>

#include <weft/io/net/tcp_listener.h>
#include <weft/sched/cancel/timeout.h>
#include <weft/sched/channel/channel.h>
#include <weft/sched/executor/internal/machine.h>
#include <weft/sched/executor/when_all.h>
#include <weft/sched/sync/event.h>
#include <weft/test/support/parking.h>

namespace {

std::atomic<long> allocations = 0;
std::atomic<bool> exhausted = false;
std::atomic<long> while_holding_a_p = 0;

}  // namespace

// NOLINTBEGIN(*-no-malloc, *-owning-memory, *-inconsistent-declaration-parameter-name)
void* operator new(std::size_t size) {
  ++allocations;
  const weft::detail::machine* const self = weft::detail::machine::here;
  if (self != nullptr && !self->in_users_code()) ++while_holding_a_p;
  void* const block = exhausted ? nullptr : std::malloc(size);
  if (block == nullptr) throw std::bad_alloc();
  return block;
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, std::size_t /*size*/) noexcept { std::free(block); }
// NOLINTEND(*-no-malloc, *-owning-memory, *-inconsistent-declaration-parameter-name)

namespace {

using namespace std::chrono_literals;
using namespace weft::test;
using weft::task;

constexpr int crowd = 2000;  // more than a P's queue holds

// The first rounds fill the caches.
template <std::invocable Round>
task<long> allocations_once_warm(Round round) {
  for (int i = 0; i < 10; ++i) co_await round();
  const long before = allocations;
  for (int i = 0; i < 100; ++i) co_await round();
  co_return allocations - before;
}

task<int> fib(int n) {
  if (n < 2) co_return n;
  const auto [a, b] = co_await weft::when_all(fib(n - 1), fib(n - 2));
  co_return a + b;
}

TEST_CASE("calls, forks and new Gs reuse memory") {
  const auto round = []() -> task<> { co_await weft::go(fib, 8); };
  CHECK(weft::run(allocations_once_warm(round), one_thread) == 0);
}

TEST_CASE("channels, timeouts and sockets allocate nothing for an operation") {
  on_one_thread([]() -> task<> {
    auto listener = weft::tcp_listener::bind("127.0.0.1:0");
    auto near = co_await weft::tcp_stream::connect(listener.local_address());
    auto far = co_await listener.accept();
    const weft::channel<int> numbers;
    const auto pass_value = [&]() -> task<> {
      co_await weft::when_all(weft::timeout(1h, numbers.recv()), numbers.send(1));
    };
    CHECK(co_await allocations_once_warm(pass_value) == 0);
    std::array<char, 8> buffer{};
    const auto pass_bytes = [&]() -> task<> {
      co_await near.write_all("x");
      co_await far.read(buffer);
    };
    CHECK(co_await allocations_once_warm(pass_bytes) == 0);
  });
}

TEST_CASE("the P of a G can be taken while it grows the global queue") {
  on_one_thread([]() -> task<> {
    weft::event gate;
    const long before = while_holding_a_p;
    for (int i = 0; i < crowd; ++i) weft::go(gate.wait());
    CHECK(weft::stats().overflowed > 0);
    CHECK(while_holding_a_p == before);
    gate.set();
    while (weft::stats().finished < crowd) co_await weft::yield();
  });
}

TEST_CASE("Gs that are woken while there is no memory all run") {
  weft::event gate;
  int passed = 0;
  on_one_thread([&]() -> task<> {
    const auto pass = [&]() -> task<> {
      co_await gate.wait();
      ++passed;
    };
    for (int i = 0; i < crowd; ++i) weft::go(pass);
    while (weft::stats().parked < crowd) co_await weft::yield();
    const long before = allocations;
    exhausted = true;
    gate.set();
    exhausted = false;
    CHECK(allocations > before);
    while (weft::stats().finished < crowd) co_await weft::yield();
  });
  CHECK(passed == crowd);
}

}  // namespace
