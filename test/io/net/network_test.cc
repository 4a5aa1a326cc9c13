// Serving, readiness, UDP and Unix listeners.
#include <doctest/doctest.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <memory>
#include <vector>

#include <weft/core/task/attempt.h>
#include <weft/io/fs/file.h>
#include <weft/io/net/udp_socket.h>
#include <weft/io/net/unix_socket.h>
#include <weft/io/stream/memory_stream.h>
#include <weft/sched/cancel/shield.h>
#include <weft/sched/cancel/timeout.h>
#include <weft/sched/channel/channel.h>
#include <weft/sched/channel/select.h>
#include <weft/sched/executor/go.h>
#include <weft/sched/fiber/wait.h>
#include <weft/test/support/io.h>
#include <weft/test/support/parking.h>
#include <weft/test/support/process.h>
#include <weft/test/support/runtime.h>
#include <weft/test/support/tcp.h>

namespace weft {
namespace {

using namespace std::chrono_literals;
using doctest::Contains;
using test::message_of;
using test::on_each_poller;

task<tcp_stream> greeted_client(tcp_listener& listener) {
  tcp_stream client = co_await tcp_stream::connect(listener.local_address());
  const std::string greeting = co_await test::read_text(client, 1);
  CHECK(greeting == ">");
  co_return std::move(client);
}

task<> greet_and_echo(tcp_stream peer) {
  co_await peer.write_all(">");
  co_await test::echo(std::move(peer));
}

TEST_CASE("serve keeps clients past its limit waiting until a handler ends") {
  on_each_poller([]() -> task<> {
    auto listener = tcp_listener::bind("127.0.0.1:0");
    const serve_options two{.max_connections = 2};
    auto serving = go(listener.serve(greet_and_echo, two));
    tcp_stream first = co_await greeted_client(listener);
    tcp_stream second = co_await greeted_client(listener);
    tcp_stream third = co_await tcp_stream::connect(listener.local_address());
    const result<> early = co_await attempt(timeout(20ms, third.readable()));
    CHECK(early.error() == std::errc::timed_out);
    first.close();
    const std::string greeting = co_await test::read_text(third, 1);
    CHECK(greeting == ">");

    const serve_options none{.max_connections = 0};
    const result<> refused = co_await attempt(listener.serve(greet_and_echo, none));
    CHECK(message_of(refused).c_str() == Contains("max_connections"));
  });
}

TEST_CASE("on shutdown idle connections close at once, and active ones finish") {
  on_each_poller([]() -> task<> {
    const auto handler = [](tcp_stream peer, event& draining) -> task<> {
      co_await peer.write_all(">");
      const auto woken = co_await select_in_order(peer.readable(), draining.wait());
      if (woken.index() == 1) co_return;
      co_await peer.write_all("<");
      const std::string request = co_await test::read_text(peer, 2);
      co_await peer.write_all(request);
    };
    auto listener = tcp_listener::bind("127.0.0.1:0");
    const serve_options patient{.drain_timeout = 1h};
    auto serving = go(listener.serve(handler, patient));
    tcp_stream idle = co_await greeted_client(listener);
    tcp_stream active = co_await greeted_client(listener);
    co_await active.write_all("a");
    co_await test::read_text(active, 1);

    serving.cancel();
    const std::string nothing = co_await test::read_text(idle);
    CHECK(nothing.empty());
    CHECK(!serving.done());
    co_await active.write_all("b");
    const std::string reply = co_await test::read_text(active);
    CHECK(reply == "ab");
    const bool was_cancelled = co_await test::throws<cancelled>(serving);
    CHECK(was_cancelled);
  });
}

TEST_CASE("handlers that outlast the drain timeout are cancelled, and not before") {
  on_each_poller([]() -> task<> {
    auto listener = tcp_listener::bind("127.0.0.1:0");
    const serve_options brief{.drain_timeout = 20ms};
    auto serving = go(listener.serve(greet_and_echo, brief));
    tcp_stream client = co_await greeted_client(listener);
    const time_point stopped = now();
    serving.cancel();
    co_await test::read_text(client);
    CHECK(now() - stopped >= 20ms);
    const bool was_cancelled = co_await test::throws<cancelled>(serving);
    CHECK(was_cancelled);
  });
}

TEST_CASE("serve drains when the runtime ends, and a handler can still wait for input") {
  tcp_listener listener;
  tcp_stream client;
  std::atomic<int> drained = 0;
  const auto handler = [&](tcp_stream peer, event& draining) -> task<> {
    co_await peer.write_all(">");
    co_await draining.wait();
    co_await when_all(peer.readable(), client.write_all("x"));
    ++drained;
  };
  on_each_poller([&]() -> task<> {
    listener = tcp_listener::bind("127.0.0.1:0");
    go(listener.serve(handler));
    client = co_await greeted_client(listener);
  });
  CHECK(drained == 2);
}

template <class Stream>
task<> check_readable(Stream& near, Stream& far) {
  CHECK(!try_select(far.readable()).has_value());
  const auto quiet = co_await select(far.readable(), sleep(1ms));
  CHECK(quiet.index() == 1);

  // Each round, a byte and a value race. Whichever loses is still there afterwards.
  channel<int> values(1);
  std::array<char, 4> buffer{};
  for (int round = 0; round < test::scaled(300); ++round) {
    const char byte = static_cast<char>(round);
    auto writing = go(near.write_all(std::span(&byte, 1)));
    auto sending = go(values.send(int{round}));
    for (bool got_byte = false, got_value = false; !got_byte || !got_value;) {
      const auto got = co_await select(far.readable(), values.recv());
      if (got.index() == 1) {
        got_value = true;
        CHECK(std::get<1>(got) == round);
        continue;
      }
      REQUIRE(!std::exchange(got_byte, true));
      const std::size_t count = co_await far.read(buffer);
      CHECK(std::string(buffer.data(), count) == std::string(1, byte));
    }
    co_await when_all(writing, sending);
  }

  near.shutdown();
  co_await far.readable();
  const auto close_it = [&]() -> task<> { co_return near.close(); };
  const auto both = co_await when_all(attempt(select(near.readable())), close_it());
  CHECK(std::get<0>(both).error() == std::errc::bad_file_descriptor);
}

TEST_CASE("readable() is an arm of select that takes no byte") {
  const std::string before = test::open_descriptors();
  on_each_poller([]() -> task<> {
    test::connection tcp = co_await test::connected_pair();
    co_await check_readable(tcp.near, tcp.far);
    auto memory = memory_stream::pair();
    co_await check_readable(memory.first, memory.second);
  });
  CHECK(test::open_descriptors() == before);
}

TEST_CASE("a plain thread can select on a stream, and read it afterwards") {
  auto ends = unix_stream::pair();
  CHECK(wait(select(ends.second.readable(), sleep(1ms))).index() == 1);
  wait(ends.first.write_all("x"));
  std::array<char, 2> buffer{};
  CHECK(wait(ends.second.read(buffer)) == 1);
}

TEST_CASE("a foreign descriptor is waited for, and left as it was") {
  on_each_poller([]() -> task<> {
    std::array<int, 2> ends{};
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0);
    const auto quiet = co_await select(readable(ends[0]), writable(ends[0]));
    CHECK(quiet.index() == 1);
    std::array<char, 4096> block{};
    while (send(ends[1], block.data(), block.size(), MSG_DONTWAIT) > 0) {
    }
    const result<> full = co_await attempt(timeout(1ms, writable(ends[1])));
    CHECK(full.error() == std::errc::timed_out);
    const auto empty_it = [&]() -> task<> {
      co_await readable(ends[0]);
      while (recv(ends[0], block.data(), block.size(), MSG_DONTWAIT) > 0) {
      }
    };
    co_await when_all(writable(ends[1]), empty_it());
    CHECK((fcntl(ends[0], F_GETFL) & O_NONBLOCK) == 0);
    const auto hang_up = [&]() -> task<> { co_return static_cast<void>(close(ends[1])); };
    co_await when_all(readable(ends[0]), readable(ends[0]), hang_up());
    close(ends[0]);
  });
  on_each_poller([]() -> task<> {
    // No poller takes it.
    const file always_ready = co_await file::open("/proc/self/exe");
    const result<> bytes = co_await attempt(readable(always_ready.native_handle()));
    CHECK(message_of(bytes).empty());
    const result<> room = co_await attempt(writable(always_ready.native_handle()));
    CHECK(message_of(room).empty());
  });
  CHECK_THROWS_WITH_AS(wait(readable(-1)), Contains("descriptor -1"), std::system_error);
}

TEST_CASE("many can wait for one descriptor beside its owner, with no descriptor to spare") {
  on_each_poller(
      []() -> task<> {
        auto ends = unix_stream::pair();
        const int descriptor = ends.first.native_handle();
        const test::lowered_limit none_left(RLIMIT_NOFILE, STDERR_FILENO + 1);
        std::array<char, 1> byte{};
        auto owner = go(ends.first.read(byte));
        std::vector<join_handle<>> waiting;
        waiting.reserve(7);
        for (int i = 0; i < 7; ++i) waiting.push_back(go(readable(descriptor)));
        co_await sleep(1ms);
        // Those at both ends and two in the middle leave.
        for (const std::size_t leaving : {0, 6, 3, 2}) waiting[leaving].cancel();
        co_await sleep(1ms);
        co_await writable(descriptor);
        co_await ends.second.write_all("xy");
        for (const std::size_t staying : {1, 4, 5}) co_await waiting[staying];
        const std::size_t count = co_await owner;
        CHECK(count == 1);
      },
      test::steady(1));
}

TEST_CASE("a Unix listener leaves alone what has taken its path") {
  const test::scratch_directory scratch;
  const std::string path = scratch / "socket";
  // Once it is closed, the file system may give its successor the same inode number.
  for (const bool closed_first : {false, true}) {
    unix_listener old = unix_listener::bind(path);
    if (closed_first) old.close();
    std::filesystem::remove(path);
    const unix_listener successor = unix_listener::bind(path);
    old = unix_listener();
    CHECK_NOTHROW(wait(unix_stream::connect(path)));
  }
  CHECK(!std::filesystem::exists(path));
}

TEST_CASE("a Unix listener removes its relative path from a deep directory that has been left") {
  namespace fs = std::filesystem;
  const test::scratch_directory scratch;
  const fs::path usual = fs::current_path();
  const std::string deep = scratch / std::string(200, 'd');
  fs::create_directory(deep);
  test::append_to(scratch / "socket", "another's");
  fs::current_path(deep);
  {
    const unix_listener listener = unix_listener::bind("socket");
    fs::current_path(scratch.path());
  }
  fs::current_path(usual);
  CHECK(fs::is_empty(deep));
  CHECK(fs::exists(scratch / "socket"));
}

TEST_CASE("datagrams keep their bounds and name their sender") {
  on_each_poller([]() -> task<> {
    auto server = udp_socket::bind("127.0.0.1:0");
    auto client = udp_socket::connect(server.local_address());
    std::array<char, 4> buffer{};
    const auto idle = co_await attempt(timeout(1ms, server.receive_from(buffer)));
    CHECK(idle.error() == std::errc::timed_out);

    for (const std::string_view sent : {"ab", "", "abcd", "too long"}) {
      const auto both = co_await when_all(server.receive_from(buffer), client.send(sent));
      const datagram got = std::get<0>(both);
      CHECK(std::string_view(buffer.data(), got.size) == sent.substr(0, 4));
      CHECK(got.truncated == (sent.size() > 4));
      CHECK(got.from == client.local_address());
    }
    co_await server.send_to("back", client.local_address());
    co_await client.readable();
    const datagram reply = co_await client.receive_from(buffer);
    CHECK(reply.from == server.local_address());

    const std::string huge(70'000, 'x');
    const result<> refused = co_await attempt(server.send_to(huge, client.local_address()));
    CHECK(refused.error() == std::errc::message_size);
    CHECK(message_of(refused).c_str() == Contains(client.local_address().to_string().c_str()));
  });
}

TEST_CASE("a Unix listener serves, owns its path, and names it in errors") {
  const test::scratch_directory scratch;
  const std::string path = scratch / "socket";
  for (const std::string& name : {path, "@" + path}) {
    on_each_poller([&]() -> task<> {
      const auto absent = co_await attempt(unix_stream::connect(name));
      CHECK(message_of(absent).c_str() == Contains(name.c_str()));

      unix_listener listener;
      listener = unix_listener::bind(name, 0);
      CHECK_THROWS_WITH(unix_listener::bind(name), Contains("already in use"));
      CHECK(std::filesystem::exists(path) == (name == path));
      unix_stream first = co_await unix_stream::connect(name);
      // The queue is full now, until the first is accepted.
      const auto hasty = co_await attempt(timeout(1ms, unix_stream::connect(name)));
      CHECK(hasty.error() == std::errc::timed_out);
      auto patient = go(unix_stream::connect(name));
      const auto greet = [](unix_stream peer) -> task<> { co_await peer.write_all("hi"); };
      auto serving = go(listener.serve(greet));
      unix_stream second = co_await patient;
      for (unix_stream* const each : {&first, &second}) {
        std::array<char, 4> buffer{};
        const std::size_t count = co_await each->read(buffer);
        CHECK(count == 2);
      }
      const bool was_cancelled = co_await test::stop(serving);
      CHECK(was_cancelled);
    });
    CHECK(!std::filesystem::exists(path));
  }
  CHECK_THROWS_WITH_AS(unix_listener::bind(std::string(108, 'x')), Contains("107"),
                       std::invalid_argument);
  CHECK_THROWS_AS(unix_listener::bind(""), std::invalid_argument);
}

}  // namespace
}  // namespace weft
