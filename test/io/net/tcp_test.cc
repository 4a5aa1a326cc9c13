// TCP on the kernel's pollers.
#include <doctest/doctest.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdlib>
#include <sstream>

#include <weft/sched/channel/select.h>
#include <weft/sched/executor/yield.h>
#include <weft/sched/fiber/wait.h>
#include <weft/test/support/poller_conformance.h>
#include <weft/test/support/process.h>

namespace {

using namespace std::chrono_literals;
using namespace weft;
using namespace weft::test;
using doctest::Contains;

void run_on_each_poller(options settings, const std::function<task<>()>& body) {
  for (const io_kind kind : {io_kind::uring, io_kind::epoll}) {
    CAPTURE(kind);
    CAPTURE(settings.procs);
    const std::string before = open_descriptors();
    settings.io = kind;
    run(body, settings);
    CHECK(open_descriptors() == before);
  }
}

}  // namespace

void weft::test::on_each_poller(const std::function<task<>()>& body) {
  for (const unsigned procs : {1U, 3U}) run_on_each_poller({.procs = procs}, body);
}

namespace {

TEST_CASE("an address is read and written in one form") {
  for (const char* const text : {"127.0.0.1:7000", "0.0.0.0:0", "[::1]:65535", "[fe80::1%1]:80"})
    CHECK(address(text).to_string() == text);
  CHECK((std::ostringstream() << address("[::1]:80")).str() == "[::1]:80");
  CHECK(address("[::1]:80").host() == "::1");
  CHECK(address("[fe80::1%lo]:80").port() == 80);
}

TEST_CASE("a bad address gets an error that says what is wrong") {
  const std::vector<std::pair<std::string, const char*>> cases{
      {"", "no port"},
      {"127.0.0.1", "no port"},
      {"[::1]", "no port"},
      {":80", "no host"},
      {"::1:80", "brackets"},
      {"127.0.0.1:65536", "0 to 65535"},
      {"127.0.0.1:-1", "0 to 65535"},
      {"127.0.0.1:80\r\n", "80\\r\\n"},
      {"127.0.0.256:80", "no IP address"},
      {"[127.0.0.1]:80", "no IPv6 address"},
      {"[fe80::1%nowhere]:80", "no such interface"},
      {std::string("127.0.0.1\0x:80", 14), "NUL"}};
  for (const auto& each : cases)
    CHECK_THROWS_WITH_AS(address{each.first}, Contains(each.second), std::invalid_argument);
}

TEST_CASE("a buffer is any contiguous range of bytes, and a literal loses its NUL") {
  const char* const pointer = "abc";
  char array[4] = {};  // NOLINT(*-avoid-c-arrays)
  CHECK(const_buffer("abc").size() == 3);
  CHECK(const_buffer(pointer).size() == 3);
  CHECK(const_buffer(array).size() == 4);
  CHECK(const_buffer(std::string("a\0", 2)).size() == 2);
  CHECK(const_buffer(std::vector<std::byte>(5)).size() == 5);
  static_assert(!std::convertible_to<std::string_view, mutable_buffer>);
  static_assert(!std::convertible_to<std::vector<int>&, const_buffer>);
}

TEST_CASE("sockets are closed on exec, and take the usual options") {
  run([]() -> task<> {
    tcp_listener first = tcp_listener::bind("127.0.0.1:0", {.reuse_port = true});
    connection link = co_await connect_to(first);
    for (const int each :
         {first.native_handle(), link.near.native_handle(), link.far.native_handle()})
      CHECK(fcntl(each, F_GETFD) == FD_CLOEXEC);
    CHECK_NOTHROW(tcp_listener::bind(first.local_address(), {.reuse_port = true}));

    for (const tcp_stream* end : {&link.near, &link.far}) {
      CHECK(end->option(SOL_SOCKET, SO_KEEPALIVE) == 1);
      CHECK(end->option(IPPROTO_TCP, TCP_KEEPIDLE) == 15);
    }
    link.far.set_keep_alive(12h, 12h);
    CHECK(link.far.option(IPPROTO_TCP, TCP_KEEPIDLE) == 32767);

    link.near.set_no_delay(false);
    link.near.set_keep_alive(1500ms);
    link.near.set_receive_buffer_size(8192);
    link.near.set_send_buffer_size(4096);
    CHECK_FALSE(link.near.no_delay());
    CHECK(link.near.option(IPPROTO_TCP, TCP_KEEPIDLE) == 2);
    CHECK(link.near.receive_buffer_size() == 16384);
    CHECK(link.near.send_buffer_size() == 8192);
  });
}

TEST_CASE("a closed or moved-from socket, and an empty buffer, are errors") {
  run([]() -> task<> {
    connection link = co_await connected_pair();
    const auto empty = co_await attempt(link.near.read({}));
    CHECK_THROWS_AS((void)empty.value(), std::logic_error);
    link.near.close();
    link.near.close();
    CHECK((co_await attempt(link.near.write_all("x"))).error() == std::errc::bad_file_descriptor);
    CHECK_THROWS_WITH_AS(link.near.shutdown(), Contains("closed"), std::system_error);
    CHECK_THROWS_WITH_AS((void)tcp_stream().write("x"), Contains("moved from"), std::logic_error);
  });
}

TEST_CASE("a plain thread can wait for a socket") {
  connection link = wait(connected_pair());
  wait(link.near.write_all("hello"));
  CHECK(wait(read_text(link.far, 5)) == "hello");
}

TEST_CASE("serve reports a handler's error and goes on, and ends when the listener is closed") {
  std::atomic<int> reports = 0;
  const auto count = [&](std::string_view context, const std::exception_ptr& /*error*/) {
    CHECK(context.find("127.0.0.1") != std::string_view::npos);
    ++reports;
  };
  run_on_each_poller({.on_error = count}, []() -> task<> {
    tcp_listener listener = tcp_listener::bind("127.0.0.1:0");
    auto serving = go(listener.serve([own = std::make_unique<int>()](tcp_stream peer) -> task<> {
      if (co_await read_text(peer, 1) == "!") throw std::runtime_error("handler");
      co_await peer.write_all("ok");
    }));
    for (const std::string_view request : {"!", "?"}) {
      tcp_stream client = co_await tcp_stream::connect(listener.local_address());
      co_await client.write_all(request);
      CHECK(co_await read_text(client) == (request == "!" ? "" : "ok"));
    }
    listener.close();
    co_await serving;
  });
  CHECK(reports == 2);
}

TEST_CASE("serve backs off while descriptors run out, and resumes") {
  std::atomic<int> reports = 0;
  run_on_each_poller({.on_error = [&](auto&&... /*ignored*/) { ++reports; }}, [&]() -> task<> {
    reports = 0;
    tcp_listener listener = tcp_listener::bind("127.0.0.1:0");
    tcp_stream client = co_await tcp_stream::connect(listener.local_address());
    {
      const lowered_limit none_left(RLIMIT_NOFILE, STDERR_FILENO + 1);
      go(listener.serve(echo));
      // It waits on a timer, rather than trying again at once.
      while (reports == 0 || stats().timers == 0) co_await yield();
    }
    co_await client.write_all("x");
    CHECK(co_await read_text(client, 1) == "x");
    CHECK(reports == 1);
    client.close();
  });
}

TEST_CASE("a close on another P wakes a reader, and the peer sees the end") {
  run_on_each_poller(steady(2), []() -> task<> {
    connection link = co_await connected_pair();
    const std::uint64_t parked = stats().parked;
    std::atomic<bool> holds_the_other_p = false;
    auto closer = go([&] {
      holds_the_other_p = true;
      spin_until([&] { return stats().parked > parked; });
      link.far.close();
    });
    spin_until([&] { return holds_the_other_p.load(); });
    const auto woken = co_await attempt(read_text(link.far));
    CHECK(woken.error() == std::errc::bad_file_descriptor);
    co_await closer;
    CHECK((co_await read_text(link.near)).empty());
  });
}

TEST_CASE("a G that drains an always-ready socket starves neither other I/O nor the global queue") {
  for (const io_kind kind : {io_kind::uring, io_kind::epoll}) {
    std::atomic<int> reads = 0;
    runtime one({.procs = 1, .io = kind, .stall_limit = 1h});
    connection flooded = one.run(connected_pair);
    one.go([&]() -> task<> {
      for (const std::string chunk(4096, 'x');;) co_await flooded.near.write_all(chunk);
    });
    one.go([&]() -> task<> {
      for (std::array<char, 16> buffer{};; ++reads) co_await flooded.far.read(buffer);
    });
    spin_until([&] { return reads > 100; });
    CHECK(one.run([]() -> task<std::string> {
      connection link = co_await connected_pair();
      auto reader = go(read_text(link.far, 1));
      co_await sleep(100us);
      co_await link.near.write_all("x");
      co_return co_await reader;
    }) == "x");
    one.shutdown();
  }
}

// Each round trip is two requests from each end.
task<> exchange(connection link, int rounds, std::atomic<int>& completed) {
  auto echoing = go(echo, std::move(link.far));
  for (int i = 0; i < rounds; ++i) {
    co_await link.near.write_all("x");
    if (co_await read_text(link.near, 1) == "x") ++completed;
  }
  link.near.close();
  co_await echoing;
}

task<> exchange_on_many(int connections, int rounds, std::atomic<int>& completed) {
  std::vector<task<>> all;
  for (int i = 0; i < connections; ++i)
    all.push_back(exchange(co_await connected_pair(), rounds, completed));
  co_await when_all(std::move(all));
}

TEST_CASE("ten thousand requests on a ring of eight entries all complete") {
  std::atomic<int> completed = 0;
  runtime small({.procs = 1, .io = io_kind::uring, .ring_entries = 8});
  small.run(exchange_on_many(250, 10, completed));
  CHECK(completed == 2500);
  CHECK(small.stats().io_requests >= 10'000);
}

TEST_CASE("submissions are batched") {
  std::atomic<int> completed = 0;
  runtime one({.io = io_kind::uring, .single_thread = true});
  one.run(exchange_on_many(100, 50, completed));
  CHECK(one.stats().io_requests > 8 * one.stats().io_flushes);
}

TEST_CASE("after a cancel on a full ring the kernel leaves the buffer alone") {
  run_on_each_poller({.procs = 2, .ring_entries = 2}, []() -> task<> {
    std::vector<connection> links;
    for (int i = 0; i < 100; ++i) links.push_back(co_await connected_pair());
    std::vector<char> buffers(links.size());
    co_await with_scope([&](scope& readers) -> task<> {
      for (std::size_t i = 0; i < links.size(); ++i) {
        readers.go(links[i].far.read(std::span(buffers).subspan(i, 1)));
        if (i == 50) co_await sleep(1ms);
      }
      co_await yield();
      readers.cancel();
    });
    for (connection& each : links) {
      co_await each.near.write_all("x");
      REQUIRE(co_await read_text(each.far, 1) == "x");
    }
    CHECK(std::ranges::count(buffers, 0) == buffers.size());
  });
}

TEST_CASE("a read that has no time gets what has come, also in a crowd") {
  const auto try_once = [](tcp_stream& from) -> task<bool> {
    std::array<char, 8> buffer{};
    co_return static_cast<bool>(co_await attempt(timeout(0s, from.read(buffer))));
  };
  run_on_each_poller({.procs = 1}, [&]() -> task<> {
    std::vector<connection> links;
    while (links.size() != 100) links.push_back(co_await connected_pair());
    // After the first round, each read expects to wait.
    for (int round = 0; round < 3; ++round) {
      std::vector<task<bool>> reads;
      for (connection& each : links) {
        co_await each.near.write_all("x");
        while (!try_select(each.far.readable())) co_await yield();
        reads.push_back(try_once(each.far));
      }
      const std::vector<bool> got = co_await when_all(std::move(reads));
      CHECK(std::ranges::count(got, true) == 100);
    }
  });
}

}  // namespace
