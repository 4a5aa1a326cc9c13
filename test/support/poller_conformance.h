// What every poller must do, seen through TCP. A test includes this and defines on_each_poller().
#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <csignal>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <weft/core/task/attempt.h>
#include <weft/sched/cancel/scope.h>
#include <weft/sched/cancel/timeout.h>
#include <weft/sched/executor/go.h>
#include <weft/test/support/runtime.h>
#include <weft/test/support/tcp.h>

namespace weft::test {

// Runs `body` as the first G of a runtime, once or more for each poller under test.
void on_each_poller(const std::function<task<>()>& body);

namespace conformance {

using namespace std::chrono_literals;
using doctest::Contains;

TEST_CASE("bytes go both ways, over IPv4 and IPv6, and the end of the stream is 0") {
  on_each_poller([]() -> task<> {
    for (const char* const where : {"127.0.0.1:0", "[::1]:0"}) {
      tcp_listener listener = tcp_listener::bind(where);
      auto [near, far] = co_await connect_to(listener);
      CHECK((near.peer_address() == listener.local_address()));
      CHECK((far.peer_address() == near.local_address()));
      CHECK((near.no_delay() && far.no_delay()));

      co_await near.write_all("ping");
      near.shutdown();
      CHECK(co_await read_text(far) == "ping");
      CHECK(co_await far.write("p") == 1);
      far.close();
      CHECK(co_await read_text(near) == "p");
    }
  });
}

TEST_CASE("one G reads a large message while another writes it") {
  on_each_poller([]() -> task<> {
    auto [near, far] = co_await connected_pair();
    auto echoing = go(echo, std::move(far));
    const std::string sent = pattern(scaled(4'000'000));
    const auto [done, received] =
        co_await when_all(near.write_all(sent), read_text(near, sent.size()));
    CHECK((received == sent));
    near.shutdown();
    co_await echoing;
  });
}

TEST_CASE("connecting to nothing, and binding a port in use, name the address") {
  on_each_poller([]() -> task<> {
    tcp_listener listener = tcp_listener::bind("127.0.0.1:0");
    const std::string where = listener.local_address().to_string();
    CHECK_THROWS_WITH_AS(tcp_listener::bind(where),
                         Contains(("bind " + where + ": Address already in use").c_str()),
                         std::system_error);
    listener.close();
    const auto refused = co_await attempt(tcp_stream::connect(where));
    CHECK(refused.error() == std::errc::connection_refused);
    CHECK_THROWS_WITH((void)refused.value(), Contains(where.c_str()));
  });
}

TEST_CASE("timeouts that race read lose no byte") {
  on_each_poller([]() -> task<> {
    connection link = co_await connected_pair();
    const std::string sent = pattern(500);
    auto writer = go([&]() -> task<> {
      for (std::size_t i = 0; i < sent.size(); ++i) {
        co_await link.near.write_all(std::string_view(sent).substr(i, 1));
        co_await sleep(i % 40 * 2us);
      }
      link.near.shutdown();
    });
    std::string received;
    for (int i = 0;; ++i) {
      // Freed at once, so that a late write by the kernel would show.
      const auto buffer = std::make_unique<std::array<char, 16>>();
      const auto got = co_await attempt(timeout(i % 50 * 1us, link.far.read(*buffer)));
      if (got && got.value() == 0) break;
      if (got) received.append(buffer->data(), got.value());
      if (!got) REQUIRE(got.error() == std::errc::timed_out);
    }
    CHECK((received == sent));
    co_await writer;
  });
}

TEST_CASE("timeouts that race accept lose no connection") {
  on_each_poller([]() -> task<> {
    constexpr int count = 100;
    tcp_listener listener = tcp_listener::bind("127.0.0.1:0");
    auto clients = go([&]() -> task<> {
      for (int i = 0; i < count; ++i) {
        tcp_stream client = co_await tcp_stream::connect(listener.local_address());
        co_await client.write_all(std::to_string(i));
        co_await sleep(i * 1us);
      }
    });
    std::vector<int> seen(count);
    for (int i = 0, accepted = 0; accepted < count; ++i) {
      auto peer = co_await attempt(timeout(i % 50 * 1us, listener.accept()));
      if (!peer) continue;
      ++accepted;
      const std::string text = co_await read_text(peer.value());
      ++seen.at(std::stoul(text));
    }
    CHECK(std::ranges::count(seen, 1) == count);
    co_await clients;
  });
}

TEST_CASE("a late cancel spares the next request, and the next socket with that number") {
  on_each_poller([]() -> task<> {
    tcp_listener listener = tcp_listener::bind("127.0.0.1:0");
    std::array<char, 1> unread{};
    std::vector<join_handle<result<std::size_t>>> abandoned;
    for (int i = 0; i < 100; ++i) {
      connection link = co_await connect_to(listener);
      std::array<char, 1> byte{};
      auto reader = go([&]() -> task<int> {
        int count = 0;
        while (count < 2)
          if (co_await attempt(timeout(count == 0 ? i * 1us : 1h, link.far.read(byte)))) ++count;
        co_return count;
      });
      co_await link.near.write_all("a");
      co_await sleep(i * 1us);
      co_await link.near.write_all("b");
      REQUIRE(co_await reader == 2);
      REQUIRE(byte[0] == 'b');
      // This one is still waiting, or not yet submitted, when its socket goes.
      abandoned.push_back(go(attempt(link.far.read(unread))));
      if (i % 2 == 0) co_await yield();
    }
    for (auto& each : abandoned) {
      const auto ended = co_await each;
      CHECK((!ended || ended.value() == 0));
    }
  });
}

TEST_CASE("closing or destroying a socket wakes its readers, and the peer sees the end") {
  on_each_poller([]() -> task<> {
    for (const bool destroy : {false, true}) {
      connection link = co_await connected_pair();
      std::array<char, 8> buffer{};
      auto first = go(attempt(link.far.read(buffer)));
      auto second = go(attempt(link.far.read(buffer)));
      co_await sleep(destroy ? 0us : 200us);
      co_await go([&] { destroy ? void(link.far = {}) : link.far.close(); });
      const auto woken = co_await first;
      CHECK_THROWS_WITH_AS((void)woken.value(), Contains("closed"), std::system_error);
      CHECK((co_await second).error() == std::errc::bad_file_descriptor);
      CHECK((co_await read_text(link.near)).empty());
    }
  });
}

TEST_CASE("Gs that write_all on one stream with a tiny buffer send whole messages") {
  on_each_poller([]() -> task<> {
    constexpr std::size_t size = 40'000;
    connection link = co_await connected_pair();
    link.near.set_send_buffer_size(4096);
    auto reader = go(read_text(link.far));
    co_await with_scope([&](scope& writers) {
      for (const char letter : {'a', 'b', 'c', 'd'})
        writers.go([&, letter]() -> task<> {
          const std::string message(size, letter);
          co_await link.near.write_all(message);
        });
    });
    link.near.shutdown();
    std::string all = co_await reader;
    CHECK(all.size() == 4 * size);
    CHECK(std::ranges::unique(all).size() == all.size() - 4);
  });
}

TEST_CASE("a write_all that is cut short says how far it got, and later writes fail") {
  on_each_poller([]() -> task<> {
    connection link = co_await connected_pair();
    link.near.set_send_buffer_size(4096);
    const std::string large = pattern(2'000'000);
    std::size_t written = 0;
    auto cut = go(link.near.write_all(large, written));
    const std::string begun = co_await read_text(link.far, 1);

    // One that is cancelled while it waits its turn has sent nothing, and breaks nothing.
    std::size_t none = 1;
    CHECK((co_await attempt(timeout(0s, link.near.write_all("x", none)))).error() ==
          std::errc::timed_out);
    CHECK(none == 0);

    auto queued = go(attempt(link.near.write_all("queued")));
    cut.cancel();
    CHECK((co_await queued).error() == std::errc::broken_pipe);
    co_await until([&] { return cut.done(); });
    const auto later = co_await attempt(link.near.write("later"));
    CHECK_THROWS_WITH((void)later.value(), Contains("cut short"));

    link.near.shutdown();
    const std::string rest = co_await read_text(link.far);
    CHECK(written < large.size());
    CHECK((begun + rest == large.substr(0, written)));
  });
}

TEST_CASE("a write to a peer that has gone is an error, and a reset is no end of stream") {
  // The test runner may have left it ignored.
  std::signal(SIGPIPE, SIG_DFL);
  on_each_poller([]() -> task<> {
    connection closed = co_await connected_pair();
    closed.far.close();
    result<> wrote;
    while (wrote) wrote = co_await attempt(closed.near.write_all("x"));
    CHECK(
        (wrote.error() == std::errc::broken_pipe || wrote.error() == std::errc::connection_reset));

    connection reset = co_await connected_pair();
    reset.far.reset();
    CHECK((co_await attempt(read_text(reset.near))).error() == std::errc::connection_reset);
  });
}

TEST_CASE("a G that drains an always-ready socket starves no timer") {
  on_each_poller([]() -> task<> {
    connection link = co_await connected_pair();
    auto flood = [&]() -> task<> {
      for (const std::string chunk(4096, 'x');;) co_await link.near.write_all(chunk);
    };
    auto drain = [&]() -> task<> {
      for (std::array<char, 16> buffer{};;) co_await link.far.read(buffer);
    };
    const auto [flooded, drained, slept] = co_await when_any(flood(), drain(), sleep(2ms));
    CHECK(slept.has_value());
  });
}

}  // namespace conformance
}  // namespace weft::test
