// I/O while the thread that began it blocks or spins.
#include <doctest/doctest.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <functional>
#include <latch>

#include <weft/test/support/io.h>
#include <weft/test/support/process.h>
#include <weft/test/support/runtime.h>
#include <weft/test/support/tcp.h>
#include <weft/weft.h>

namespace {

using namespace std::chrono_literals;
using namespace weft;
using namespace weft::test;

// The reader's request was flushed by the very M that `hold_the_m` then keeps.
task<> read_beside(const std::function<void(std::latch&)>& hold_the_m) {
  connection link = co_await connected_pair();
  std::latch read(1);
  auto reader = go([&]() -> task<> {
    CHECK(co_await read_text(link.far, 1) == "x");
    read.count_down();
  });
  co_await sleep(1ms);
  CHECK(write(link.near.native_handle(), "x", 1) == 1);
  hold_the_m(read);
  co_await reader;
}

void spin_on(std::latch& released) {
  while (!released.try_wait()) {
  }
}

TEST_CASE("readers finish while the M that submitted their reads spins or sleeps") {
  for (const io_kind kind : {io_kind::uring, io_kind::epoll}) {
    run(read_beside(spin_on), {.procs = 1, .io = kind});
    run(read_beside([](std::latch& read) { read.wait(); }), {.procs = 1, .io = kind});
  }
}

TEST_CASE("a stuck G loses its P also where membarrier is denied") {
  on_thread_denying(SYS_membarrier, EPERM, [] { run(read_beside(spin_on), {.procs = 1}); });
}

TEST_CASE("an M retires while a read that it submitted is pending, and the data arrives") {
  run(
      []() -> task<> {
        connection link = co_await connected_pair();
        auto reader = go(read_text(link.far, 1));
        co_await sleep(1ms);
        // This M loses its P to one that a timer keeps watching, and is then surplus.
        auto watcher = go(forever());
        spin_until([] { return stats().handoffs > 0 && stats().timers > 0; });
        co_await until([] { return stats().threads_retired > 0 && stats().threads == 1; });
        co_await link.near.write_all("x");
        CHECK(co_await reader == "x");
      },
      {.procs = 1, .io = io_kind::uring, .thread_idle_time = 1ms});
}

TEST_CASE("an M that can get no ring works through epoll") {
  runtime mixed({.procs = 1, .io = io_kind::uring, .stall_limit = 1h});
  on_thread_denying(SYS_io_uring_setup, ENOMEM, [&] {
    std::atomic<int> arrived = 0;
    const auto on_an_m_of_its_own = [&] {
      ++arrived;
      spin_until([&] { return arrived == 2; });
      return round_trip();
    };
    auto first = mixed.go(on_an_m_of_its_own);
    spin_until([&] { return arrived == 1; });
    // This thread starts the second M, which inherits its filter.
    mixed.set_procs(2);
    CHECK(mixed.run(on_an_m_of_its_own) == "hello");
    CHECK(wait(first) == "hello");
  });
}

TEST_CASE("another G's I/O does not interrupt a call that blocks, announced or not") {
  on_each_poller(
      []() -> task<> {
        connection link = co_await connected_pair();
        const int done = eventfd(0, 0);
        const int watcher = epoll_create1(0);
        epoll_event event{EPOLLIN, {}};
        epoll_ctl(watcher, EPOLL_CTL_ADD, done, &event);
        const auto call = [&] { return epoll_wait(watcher, &event, 1, -1); };
        for (const bool announced : {false, true, true}) {
          auto reader = go([&]() -> task<> {
            co_await read_text(link.far, 1);
            co_await sleep(5ms);
            eventfd_write(done, 1);
          });
          co_await sleep(1ms);
          go([&]() -> task<> { co_await link.near.write_all("x"); });
          int woken = 0;
          if (announced) woken = co_await blocking(call);
          if (!announced) woken = call();
          CHECK(woken == 1);
          co_await reader;
          eventfd_t count = 0;
          eventfd_read(done, &count);
        }
        close(done);
        close(watcher);
        co_await until([] { return stats().spawned == stats().finished + 1; });
      },
      {.procs = 1});
}

// Starts a wait, and then holds the thread that submitted it while another G runs `body`.
task<> while_stalled(task<> waiting, const std::function<task<>(join_handle<result<>>&)>& body) {
  auto waiter = go(attempt(std::move(waiting)));
  co_await sleep(1ms);
  std::latch done(1);
  auto other = go([&]() -> task<> {
    co_await body(waiter);
    done.count_down();
  });
  done.wait();
  co_await other;
}

task<> read_one(readable_stream auto& from) {
  std::array<char, 1> byte{};
  co_await from.read(byte);
}

TEST_CASE("what is closed while the thread that waited for it is stalled is closed at once") {
  on_each_poller(
      []() -> task<> {
        for (const bool resets : {false, true}) {
          connection link = co_await connected_pair();
          co_await while_stalled(read_one(link.far), [&](auto& waiter) -> task<> {
            resets ? link.far.reset() : link.far.close();
            CHECK((co_await waiter).error() == std::errc::bad_file_descriptor);
            const result<std::string> rest = co_await attempt(read_text(link.near));
            CHECK((resets ? rest.error() == std::errc::connection_reset : rest->empty()));
          });
        }

        tcp_listener listener = tcp_listener::bind("127.0.0.1:0");
        const auto accept_one = [&]() -> task<> { co_await listener.accept(); };
        co_await while_stalled(accept_one(), [&](auto& waiter) -> task<> {
          const address where = listener.local_address();
          listener.close();
          CHECK_FALSE(co_await waiter);
          CHECK(tcp_listener::bind(where).local_address() == where);
        });

        auto ends = open_pipe();
        pipe_reader& from = ends.first;
        co_await while_stalled(read_one(from), [&](auto& waiter) -> task<> {
          from.close();
          CHECK_FALSE(co_await waiter);
          CHECK((co_await attempt(ends.second.write_all("x"))).error() == std::errc::broken_pipe);
        });
      },
      {.procs = 1});
}

TEST_CASE("a close that lingers holds up only the G that it wakes") {
  on_each_poller(
      []() -> task<> {
        connection link = co_await connected_pair();
        const linger for_ever{1, 1000};
        setsockopt(link.near.native_handle(), SOL_SOCKET, SO_LINGER, &for_ever, sizeof for_ever);
        const std::string large(std::size_t{1} << 20U, 'x');
        std::size_t sent = 0;
        for (long count = 0; count >= 0; sent += std::max(count, 0L))
          count = send(link.near.native_handle(), large.data(), large.size(), MSG_DONTWAIT);
        auto reader = go(attempt(read_one(link.near)));
        co_await sleep(1ms);
        link.near.close();
        // The close waits for what follows.
        co_await sleep(1ms);
        CHECK((co_await read_text(link.far)).size() == sent);
        CHECK_FALSE(co_await reader);
      },
      {.procs = 1});
}

}  // namespace
