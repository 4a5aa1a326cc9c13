// What takes no memory from the heap.
#include <doctest/doctest.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <new>
#include <vector>

#include <weft/io/net/tcp_listener.h>
#include <weft/sched/cancel/timeout.h>
#include <weft/sched/channel/channel.h>
#include <weft/sched/executor/when_all.h>
#include <weft/test/support/parking.h>

namespace {

std::atomic<long> allocations = 0;

}  // namespace

// NOLINTBEGIN(*-no-malloc, *-owning-memory, *-inconsistent-declaration-parameter-name)
void* operator new(std::size_t size) {
  ++allocations;
  void* const block = std::malloc(size);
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

// The first rounds fill the caches.
template <std::invocable Round>
task<long> allocations_once_warm(Round round) {
  for (int i = 0; i < 10; ++i) co_await round();
  const long before = allocations;
  for (int i = 0; i < 100; ++i) co_await round();
  co_return allocations - before;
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

}  // namespace
