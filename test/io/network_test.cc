// Serving, readiness, UDP, Unix listeners and host names.
#include <doctest/doctest.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <memory>
#include <vector>

#include <weft/core/attempt.h>
#include <weft/io/internal/kernel_resolver.h>
#include <weft/io/memory_stream.h>
#include <weft/io/resolve.h>
#include <weft/io/udp_socket.h>
#include <weft/io/unix_socket.h>
#include <weft/sched/channel.h>
#include <weft/sched/go.h>
#include <weft/sched/select.h>
#include <weft/sched/shield.h>
#include <weft/sched/timeout.h>
#include <weft/sched/wait.h>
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
using addresses = std::vector<address>;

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
  const long before = test::open_descriptors();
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
  CHECK_THROWS_WITH_AS(wait(readable(-1)), Contains("descriptor -1"), std::system_error);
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

// Answers look-ups for as long as it lives.
struct mock_resolver {
  explicit mock_resolver(std::function<addresses(int family)> answer) {
    detail::set_resolver([answer = std::move(answer)](const std::string& /*host*/, auto /*port*/,
                                                      int family) { return answer(family); });
  }
  mock_resolver(addresses v6, addresses v4)
      : mock_resolver([v6 = std::move(v6), v4 = std::move(v4)](int family) {
          return family == AF_INET6 ? v6 : v4;
        }) {}
  ~mock_resolver() { detail::set_resolver({}); }
};

// Holds resolver threads until it is destroyed. They may outlive it.
class hang {
 public:
  ~hang() { release(); }
  void release() {
    *over_ = true;
    over_->notify_all();
  }
  [[nodiscard]] std::function<void()> until_released() const {
    return [over = over_] { over->wait(false); };
  }

 private:
  std::shared_ptr<std::atomic<bool>> over_ = std::make_shared<std::atomic<bool>>(false);
};

// A listener whose queue is full, so that connecting to it hangs.
struct black_hole {
  static task<black_hole> open() {
    auto listener = tcp_listener::bind("127.0.0.1:0", {.backlog = 0});
    tcp_stream filler = co_await tcp_stream::connect(listener.local_address());
    co_await readable(listener.native_handle());
    co_return black_hole{std::move(listener), std::move(filler)};
  }
  tcp_listener listener;
  tcp_stream filler;
};

// An address of our own on which nobody listens.
struct refusing {
  refusing() {
    const address any("127.0.0.1:0");
    REQUIRE(bind(descriptor, any.native(), any.native_size()) == 0);
    sockaddr_storage name{};
    socklen_t size = sizeof name;
    getsockname(descriptor, reinterpret_cast<sockaddr*>(&name), &size);
    where = address(reinterpret_cast<sockaddr*>(&name), size);
  }
  ~refusing() { close(descriptor); }
  int descriptor = socket(AF_INET, SOCK_STREAM, 0);
  address where;
};

task<address> reached(connect_options settings) {
  const tcp_stream peer = co_await tcp_stream::connect("service.test:1", settings);
  co_return peer.peer_address();
}

const connect_options never_impatient{.attempt_delay = 1h, .resolution_delay = 1h};

TEST_CASE("getaddrinfo finds localhost") {
  // One family, which the hosts file has, so that no name server is asked.
  const addresses found = wait(detail::ask_resolver("localhost", 80, AF_INET));
  REQUIRE(!found.empty());
  CHECK(found.front() == address("127.0.0.1:80"));
}

TEST_CASE("resolve alternates the families, and says why it found nothing") {
  const address a("[::1]:1");
  const address b("127.0.0.1:2");
  const address c("127.0.0.1:3");
  {
    const mock_resolver names({a}, {b, c});
    CHECK(wait(resolve("service.test:1")) == addresses{a, b, c});
    CHECK(wait(resolve("127.0.0.1:3")) == addresses{c});
    for (const char* bad : {"service.test", "service.test:http", "a b:1", "127.1:1", "0x7f:1", ":1",
                            "http://service.test:1", "::1:1"}) {
      CHECK_THROWS_AS(wait(resolve(bad)), std::invalid_argument);
      CHECK_THROWS_AS(wait(tcp_stream::connect(bad)), std::invalid_argument);
    }
    CHECK_THROWS_WITH(wait(resolve(std::string(254, 'x') + ":1")), Contains("253"));
  }
  {
    const mock_resolver names({}, {});
    CHECK(wait(attempt(resolve("service.test:1"))).error() == io_errc::no_such_host);
    CHECK_THROWS_WITH(wait(reached({})), Contains("\"service.test\": No such host"));
  }
  const mock_resolver names([](int family) -> addresses {
    if (family == AF_INET) throw std::system_error(io_errc::look_up_failed);
    return {};
  });
  CHECK(wait(attempt(resolve("service.test:1"))).error() == io_errc::look_up_failed);
  CHECK(wait(attempt(reached({}))).error() == io_errc::look_up_failed);
}

TEST_CASE("a timeout and the runtime both end while the resolver hangs") {
  const hang stuck;
  const mock_resolver names([held = stuck.until_released()](int /*family*/) {
    held();
    return addresses();
  });
  const auto give_up = []() -> task<> {
    // More than there are resolver threads.
    std::vector<task<address>> many;
    for (unsigned i = 0; i < detail::most_resolver_threads; ++i) many.push_back(reached({}));
    const auto outcome = co_await attempt(timeout(20ms, when_all(std::move(many))));
    CHECK(outcome.error() == std::errc::timed_out);
  };
  run(give_up);
  run(give_up, test::one_thread);
}

// The mock gives IPv4 addresses for both families, so these need no IPv6 on the machine.
TEST_CASE("connect prefers IPv6, even if IPv4 is looked up first") {
  on_each_poller([]() -> task<> {
    const auto six = tcp_listener::bind("127.0.0.1:0");
    const auto four = tcp_listener::bind("127.0.0.1:0");
    hang slow;
    const mock_resolver names([held = slow.until_released(), six = six.local_address(),
                               four = four.local_address()](int family) {
      if (family == AF_INET6) held();
      return addresses{family == AF_INET6 ? six : four};
    });
    auto patient = go(reached(never_impatient));
    const address hasty = co_await reached({});
    CHECK(hasty == four.local_address());
    slow.release();
    const address preferred = co_await patient;
    CHECK(preferred == six.local_address());
  });
}

TEST_CASE("connect moves on from a silent address after its delay, and leaves nothing open") {
  const long before = test::open_descriptors();
  on_each_poller([]() -> task<> {
    const black_hole silent = co_await black_hole::open();
    const auto good = tcp_listener::bind("127.0.0.1:0");
    const mock_resolver names({silent.listener.local_address()}, {good.local_address()});
    const time_point began = now();
    const connect_options brisk{.attempt_delay = 20ms, .resolution_delay = 1h};
    const address winner = co_await reached(brisk);
    CHECK(winner == good.local_address());
    CHECK(now() - began >= 20ms);
    const auto waited = co_await attempt(timeout(5ms, reached(never_impatient)));
    CHECK(waited.error() == std::errc::timed_out);
  });
  CHECK(test::open_descriptors() == before);
}

TEST_CASE("connect starts its attempts at least 10 ms apart, whatever its delay") {
  on_each_poller([]() -> task<> {
    const black_hole silent = co_await black_hole::open();
    const auto good = tcp_listener::bind("127.0.0.1:0");
    const address unanswered = silent.listener.local_address();
    const mock_resolver names({unanswered, unanswered, good.local_address()}, {});
    const time_point began = now();
    const connect_options hasty{.attempt_delay = 0ms};
    const address winner = co_await reached(hasty);
    CHECK(winner == good.local_address());
    CHECK(now() - began >= 20ms);
  });
}

TEST_CASE("connect moves on from a refusal at once, and lists them if all refuse") {
  on_each_poller([]() -> task<> {
    const refusing shut;
    const auto good = tcp_listener::bind("127.0.0.1:0");
    {
      const mock_resolver names({shut.where}, {shut.where, good.local_address()});
      const address winner = co_await reached(never_impatient);
      CHECK(winner == good.local_address());
    }
    const mock_resolver names({shut.where}, {shut.where});
    const auto refused = co_await attempt(reached(never_impatient));
    CHECK(refused.error() == std::errc::connection_refused);
    CHECK(message_of(refused).c_str() ==
          Contains("service.test:1 (127.0.0.1: Connection refused; 127.0.0.1: Connection"));
  });
}

}  // namespace
}  // namespace weft
