// One busy connection: which Ps and which calls it takes.
#include <doctest/doctest.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <weft/test/support/runtime.h>
#include <weft/test/support/tcp.h>
#include <weft/weft.h>

namespace {

using namespace std::chrono_literals;
using namespace weft;
using namespace weft::test;

task<> round_trips(tcp_stream& near, int count) {
  for (int i = 0; i < count; ++i) {
    co_await near.write_all("x");
    REQUIRE(co_await read_text(near, 1) == "x");
  }
}

task<> echo_after_select(tcp_stream peer) {
  for (const event stop;;) {
    co_await select(peer.readable(), stop.wait());
    const std::string got = co_await read_text(peer, 1);
    if (got.empty()) co_return;
    co_await peer.write_all(got);
  }
}

TEST_CASE("two Gs that answer each other from different Ps come to keep one P busy") {
  bool selects = false;
  SUBCASE("reading") {}
  SUBCASE("selecting") { selects = true; }
  for (const io_kind kind : {io_kind::uring, io_kind::epoll}) {
    CAPTURE(kind);
    options settings = steady(2);
    settings.io = kind;
    run(
        [selects]() -> task<> {
          connection link = co_await connected_pair();
          std::atomic<bool> stolen = false;
          auto echoing = go([&]() -> task<> {
            stolen = true;
            if (selects) co_return co_await echo_after_select(std::move(link.far));
            co_await echo(std::move(link.far));
          });
          spin_until([&] { return stolen.load(); });

          // Apart, an M sleeps with each message; and a second P would be woken for two ready Gs.
          for (const time_to_wait limit(std::source_location::current());; limit.check()) {
            const statistics before = stats();
            co_await round_trips(link.near, 500);
            const statistics after = stats();
            // A select's own G is now and then ready beside another.
            const std::uint64_t allowed = selects ? 50 : 0;
            if (after.thread_sleeps - before.thread_sleeps < 5 * (allowed + 1) &&
                after.thread_wakes - before.thread_wakes <= allowed)
              break;
          }
          link.near.close();
          co_await echoing;
        },
        settings);
  }
}

TEST_CASE("a P that wakes for one G again and again gives it to a lower P that is polling") {
  run(
      []() -> task<> {
        std::pair<unix_stream, unix_stream> link = unix_stream::pair();
        const pid_t lower = gettid();
        std::atomic<bool> stolen = false;
        auto answering = go([&]() -> task<> {
          stolen = true;
          for (std::array<char, 16> buffer{}; gettid() != lower;) {
            co_await link.second.write_all("x");
            co_await link.second.read(buffer);
          }
          link.second.close();
        });
        spin_until([&] { return stolen.load(); });
        const std::jthread asking([own = link.first.native_handle()] {
          for (char byte = 0;;) {
            pollfd asked{own, POLLIN, 0};
            poll(&asked, 1, -1);
            if (read(own, &byte, 1) != 1 || write(own, &byte, 1) != 1) return;
          }
        });
        // The timer keeps this P polling, and nothing wakes it to steal.
        CHECK(co_await attempt(timeout(30s, answering)));
        shutdown(link.first.native_handle(), SHUT_RDWR);
      },
      steady(2));
}

TEST_CASE("a read gets its one try also after many that had to wait") {
  for (const io_kind kind : {io_kind::uring, io_kind::epoll}) {
    CAPTURE(kind);
    run(
        []() -> task<> {
          connection link = co_await connected_pair();
          auto answering = go([&]() -> task<> {
            for (int i = 0; i < 100; ++i)
              co_await link.far.write_all(co_await read_text(link.far, 1));
          });
          co_await round_trips(link.near, 100);
          co_await answering;

          co_await link.far.write_all(std::string(40, 'y'));
          co_await link.near.readable();
          for (int i = 0; i < 40; ++i) {
            std::array<char, 1> byte{};
            CHECK(co_await attempt(timeout(0s, link.near.read(byte))));
          }
        },
        {.procs = 1, .io = kind});
  }
}

// A pair whose first end has a byte to read, and expects to wait for it.
task<std::pair<unix_stream, unix_stream>> ready_after_all() {
  std::pair<unix_stream, unix_stream> link = unix_stream::pair();
  co_await link.second.write_all("x");
  std::array<char, 2> more{};
  co_await link.first.read(more);
  co_await link.second.write_all("y");
  co_return link;
}

TEST_CASE("a read gets its one try also when more is ready than one poll takes on") {
  for (const io_kind kind : {io_kind::uring, io_kind::epoll}) {
    CAPTURE(kind);
    run(
        []() -> task<> {
          std::vector<char> large(1 << 20);
          std::vector<std::pair<unix_stream, unix_stream>> links;
          for (int i = 0; i < 40; ++i) links.push_back(co_await ready_after_all());
          std::vector<task<>> tries;
          tries.reserve(links.size());
          const auto try_once = [&](unix_stream& from) -> task<> {
            CHECK(co_await attempt(timeout(0s, from.read(large))));
          };
          for (auto& link : links) tries.push_back(try_once(link.first));
          co_await when_all(std::move(tries));
          links.clear();

          auto late = co_await ready_after_all();
          std::vector<std::pair<unix_stream, unix_stream>> crowd(450);
          std::vector<int> ends;
          for (auto& link : crowd) {
            link = unix_stream::pair();
            ends.push_back(link.second.native_handle());
            go(attempt(link.first.readable()));
          }
          co_await sleep(1ms);
          for (const int end : ends) CHECK(write(end, "z", 1) == 1);
          std::array<char, 1> byte{};
          CHECK(co_await attempt(timeout(0s, late.first.read(byte))));
        },
        {.procs = 1, .io = kind, .stall_limit = 1h});
  }
}

TEST_CASE("a pipe's read gets its one try also after many that had to wait") {
  for (const io_kind kind : {io_kind::uring, io_kind::epoll}) {
    CAPTURE(kind);
    run(
        []() -> task<> {
          auto ends = open_pipe();
          std::array<char, 1> byte{};
          for (int i = 0; i < 40; ++i) {
            auto writer = go([&]() -> task<> {
              co_await sleep(100us);
              co_await ends.second.write_all(i == 39 ? std::string(41, 'x') : "x");
            });
            co_await ends.first.read(byte);
            co_await writer;
          }
          for (int i = 0; i < 40; ++i) CHECK(co_await attempt(timeout(0s, ends.first.read(byte))));
        },
        {.procs = 1, .io = kind});
  }
}

TEST_CASE("a G that only writes does not keep a reader on its P waiting") {
  for (const io_kind kind : {io_kind::uring, io_kind::epoll}) {
    CAPTURE(kind);
    run(
        []() -> task<> {
          connection link = co_await connected_pair();
          auto reader = go(read_text(link.far, 1));
          co_await sleep(1ms);
          int writes = 0;
          for (; !reader.done(); ++writes) co_await link.near.write_all("x");
          CHECK(writes <= 5);
        },
        {.procs = 1, .io = kind, .stall_limit = 1h});
  }
}

}  // namespace
