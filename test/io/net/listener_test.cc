// How serve() begins and ends: errors of accept, the limit on descriptors, and the queue.
#include <doctest/doctest.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <string>
#include <vector>

#include <weft/test/support/child_process.h>
#include <weft/test/support/io.h>
#include <weft/test/support/parking.h>
#include <weft/test/support/process.h>
#include <weft/test/support/runtime.h>
#include <weft/test/support/stream_conformance.h>
#include <weft/test/support/tcp.h>
#include <weft/weft.h>

namespace {
std::atomic<int> next_accept_error = 0;
}

// Takes the place of libc's, as no client can make the kernel give these errors at will.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int accept4(int socket, sockaddr* peer, socklen_t* size, int flags) {
  if (const int error = next_accept_error.exchange(0)) {
    errno = error;
    return -1;
  }
  return static_cast<int>(syscall(SYS_accept4, socket, peer, size, flags));
}

namespace {

using namespace std::chrono_literals;
using namespace weft;
using test::on_each_poller;
using test::read_everything;

task<> say_hello(tcp_stream peer) { co_await peer.write_all("hello"); }

TEST_CASE("serve goes on after every error that accept(2) says may pass") {
  const options quiet{.single_thread = true, .on_error = [](auto&&... /*ignored*/) {}};
  for (const int error : {ENETDOWN, EPROTO, ENOPROTOOPT, EHOSTDOWN, ENONET, EHOSTUNREACH,
                          EOPNOTSUPP, ENETUNREACH, ECONNABORTED, EPERM, ENOSR, ETIMEDOUT}) {
    CAPTURE(error);
    const auto visit = [error]() -> task<> {
      auto listener = tcp_listener::bind("127.0.0.1:0");
      tcp_stream client = co_await tcp_stream::connect(listener.local_address());
      next_accept_error = error;
      const auto first = co_await when_any(listener.serve(say_hello), read_everything(client));
      CHECK(std::get<1>(first) == "hello");
      CHECK(next_accept_error == 0);
    };
    on_each_poller(visit, quiet);
  }
}

// Gives what the clients heard, which had connected but had to wait when the server was stopped.
template <class Listener, std::invocable Connect>
task<std::string> stop_with_a_queue(Listener& listener, Connect connect) {
  using stream_type = awaited_t<std::invoke_result_t<Connect>>;
  event stopping, go_on;
  const auto handler = [&](stream_type peer, event& draining) -> task<> {
    co_await peer.write_all(">");
    co_await draining.wait();
    stopping.set();
    co_await go_on.wait();
  };
  const serve_options one{.max_connections = 1, .drain_timeout = 1h};
  auto serving = go(listener.serve(handler, one));
  std::vector<stream_type> clients;
  for (int i = 0; i < 4; ++i) clients.push_back(co_await connect());
  co_await clients.front().readable();
  serving.cancel();
  co_await stopping.wait();
  const auto late = co_await attempt(connect());
  CHECK(late.error() == std::errc::connection_refused);

  go_on.set();
  std::string heard;
  for (stream_type& each : clients) heard += co_await read_everything(each);
  const bool was_cancelled = co_await test::throws<cancelled>(serving);
  CHECK(was_cancelled);
  const auto closed = co_await attempt(listener.accept());
  CHECK(closed.error() == std::errc::bad_file_descriptor);
  co_return heard;
}

TEST_CASE("a serve that drains refuses new clients at once, and answers those in its queue") {
  on_each_poller([]() -> task<> {
    auto tcp = tcp_listener::bind("127.0.0.1:0");
    const address where = tcp.local_address();
    const std::string by_tcp =
        co_await stop_with_a_queue(tcp, [&] { return tcp_stream::connect(where); });
    CHECK(by_tcp == ">>>>");

    const test::scratch_directory scratch;
    auto local = unix_listener::bind(scratch / "socket");
    const std::string by_path =
        co_await stop_with_a_queue(local, [&] { return unix_stream::connect(scratch / "socket"); });
    CHECK(by_path == ">>>>");
  });
}

TEST_CASE("a handshake that is under way survives the refusal of new clients") {
  struct exposed : tcp_listener {
    using tcp_listener::shared;
  };
  on_each_poller([]() -> task<> {
    const auto gate = weft::detail::listener_gate::make();
    exposed listener{tcp_listener::bind("127.0.0.1:0")};
    // The kernel holds the last step back until the client sends.
    listener.set_option(IPPROTO_TCP, TCP_DEFER_ACCEPT, 3600);
    tcp_stream client = co_await tcp_stream::connect(listener.local_address());
    CHECK(gate.refuse_new_clients(*listener.shared()));
    co_await client.write_all("x");
    co_await say_hello(co_await listener.accept());
    const std::string heard = co_await test::read_text(client, 5);
    CHECK(heard == "hello");
  });
}

TEST_CASE("a process that stops serving leaves the listener to the one that shares it") {
  auto listener = tcp_listener::bind("127.0.0.1:0");
  const serve_options drains{.drain_timeout = 1h};
  const auto serve_briefly = [&] {
    return when_any(listener.serve(say_hello, drains), sleep(1ms));
  };
  CHECK(test::in_child_process([&] { run(serve_briefly); }).exit_code == 0);
  run([&]() -> task<> {
    tcp_stream client = co_await tcp_stream::connect(listener.local_address());
    const auto first = co_await when_any(listener.serve(say_hello), read_everything(client));
    CHECK(std::get<1>(first) == "hello");
  });
}

TEST_CASE("a fork whose child does not serve changes nothing about a stop") {
  auto listener = tcp_listener::bind("127.0.0.1:0");
  const address where = listener.local_address();
  CHECK(test::in_child_process([] {}).exit_code == 0);
  CHECK(run(stop_with_a_queue(listener, [&] { return tcp_stream::connect(where); })) == ">>>>");
}

TEST_CASE("a server that holds all the places keeps out neither another, nor its queue at a stop") {
  const test::lowered_limit few(RLIMIT_NOFILE, 100);
  const auto greet_and_stay = [](tcp_stream peer) -> task<> {
    co_await peer.write_all("hi");
    co_await read_everything(peer);
  };
  const auto crowd = [&]() -> task<> {
    auto busy = tcp_listener::bind("127.0.0.1:0"), other = tcp_listener::bind("127.0.0.1:0");
    event full;
    auto serving =
        go(busy.serve(greet_and_stay, {.drain_timeout = 1h, .on_full = [&] { full.set(); }}));
    go(other.serve(greet_and_stay));
    std::vector<tcp_stream> clients;
    for (int i = 0; i < 41; ++i)
      clients.push_back(co_await tcp_stream::connect(busy.local_address()));
    co_await full.wait();
    for (int i = 0; i < 2; ++i) {
      clients.push_back(co_await tcp_stream::connect(other.local_address()));
      CHECK(co_await test::read_text(clients.back(), 2) == "hi");
    }
    serving.cancel();
    CHECK(co_await test::read_text(clients[40], 2) == "hi");
    clients.clear();
    CHECK(co_await test::throws<cancelled>(serving));
  };
  run(crowd, {.single_thread = true, .on_error = [](auto /*context*/, const auto& /*error*/) {}});
}

TEST_CASE("servers together leave descriptors for their handlers, and say so once") {
  const test::lowered_limit few(RLIMIT_NOFILE, 200);
  std::vector<std::string> reports;
  const auto note = [&](std::string_view /*context*/, const std::exception_ptr& error) {
    reports.push_back(test::message_of(result<>(failure(error))));
  };
  int open = 0;
  const auto hold = [&](tcp_stream peer) -> task<> {
    ++open;
    co_await read_everything(peer);
    --open;
  };
  const auto crowd = [&]() -> task<> {
    auto one = tcp_listener::bind("127.0.0.1:0"), other = tcp_listener::bind("127.0.0.1:0");
    std::vector<tcp_stream> clients;
    for (int i = 0; i < 90; ++i)
      clients.push_back(co_await tcp_stream::connect((i < 50 ? one : other).local_address()));
    go(one.serve(hold));
    co_await test::until([&] { return open == 50; });
    go(other.serve(hold));
    co_await test::until([&] { return !reports.empty(); });
    co_await test::until([&] { return open >= 80; });
    CHECK(open == 80);

    // Those who waited get the places that the other server's clients leave.
    clients.erase(clients.begin(), clients.begin() + 50);
    co_await clients.back().write_all("x");
    clients.back().shutdown();
    co_await read_everything(clients.back());
    co_await test::until([&] { return open == 39; });
  };
  run(crowd, {.single_thread = true, .on_error = note});
  REQUIRE(reports.size() == 1);
  CHECK(reports[0].c_str() == doctest::Contains("limit of 200 descriptors"));
}

TEST_CASE("a busy server keeps to its limit, and drains the handlers of every shard") {
  constexpr int clients = 50, visits = 40, limit = 300;
  std::atomic<int> running = 0;
  std::atomic<int> drained = 0;
  const auto handler = [&](tcp_stream peer, event& draining) -> task<> {
    CHECK(++running <= limit);
    const std::string asked = co_await test::read_text(peer, 1);
    if (asked == "w") {
      co_await draining.wait();
      ++drained;
    }
    --running;
  };
  run(
      [&]() -> task<> {
        tcp_listener listener = tcp_listener::bind("127.0.0.1:0");
        const address where = listener.local_address();
        auto server = go(listener.serve(handler, {.max_connections = limit}));
        const auto visit = [&]() -> task<> {
          for (int i = 0; i < visits; ++i) {
            tcp_stream peer = co_await tcp_stream::connect(where);
            co_await peer.write_all("x");
            CHECK((co_await read_everything(peer)).empty());
          }
        };
        co_await with_scope([&](scope& all) {
          for (int i = 0; i < clients; ++i) all.go(visit);
        });
        std::vector<tcp_stream> staying;
        for (int i = 0; i < limit + 20; ++i) {
          staying.push_back(co_await tcp_stream::connect(where));
          co_await staying.back().write_all("w");
        }
        co_await test::until([&] { return running == limit; });
        const std::string text = dump();
        CHECK(text.find("scope:") != text.rfind("scope:"));
        CHECK(co_await test::stop(server));
        CHECK(drained == limit + 20);
      },
      {.procs = 4});
}

}  // namespace
