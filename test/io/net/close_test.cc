// What becomes of written bytes when a kernel socket is closed. test/io/sim/close_test.cc has what
// takes time.
#include <doctest/doctest.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include <weft/test/support/child_process.h>
#include <weft/test/support/io.h>
#include <weft/test/support/process.h>
#include <weft/test/support/reports.h>
#include <weft/test/support/runtime.h>
#include <weft/test/support/stream_conformance.h>
#include <weft/test/support/tcp.h>
#include <weft/weft.h>

namespace {

using namespace weft;
using namespace weft::test;
using doctest::Contains;

// The kernel takes it in one write, and most of it then waits for the reader to make room.
const std::string message = pattern(100'000);

task<connection> with_message_queued() {
  tcp_listener listener = tcp_listener::bind("127.0.0.1:0");
  listener.set_receive_buffer_size(16'384);
  connection link = co_await connect_to(listener);
  link.near.set_send_buffer_size(200'000);
  co_await link.near.write_all(message);
  co_return link;
}

task<connection> with_input_unread() {
  connection link = co_await with_message_queued();
  co_await link.far.write_all("unread");
  co_await link.near.readable();
  co_return link;
}

TEST_CASE("what was written arrives although input is unread, however the socket is closed") {
  const std::string before = open_descriptors();
  on_each_poller([]() -> task<> {
    connection closed = co_await with_input_unread();
    closed.near.close();
    CHECK((co_await read_text(closed.far) == message));

    connection destroyed = co_await with_input_unread();
    destroyed.near = {};
    CHECK((co_await read_text(destroyed.far) == message));

    connection cut = co_await with_input_unread();
    const std::string endless(4 << 20, 'x');
    CHECK_FALSE(
        co_await attempt(timeout(std::chrono::milliseconds(1), cut.near.write_all(endless))));
    cut.near.close();
    CHECK((co_await read_text(cut.far)).starts_with(message));

    connection awaited = co_await with_input_unread();
    const auto both = co_await when_all(close_stream(awaited.near), read_text(awaited.far));
    CHECK((std::get<1>(both) == message));
  });
  CHECK(open_descriptors() == before);
}

TEST_CASE("a peer that writes much before it reads gets all that was written before the close") {
  on_each_poller([]() -> task<> {
    connection link = co_await with_message_queued();
    link.near.close();
    const std::string flood(8 << 20, 'x');
    co_await link.far.write_all(flood);
    CHECK((co_await read_text(link.far) == message));
  });
}

TEST_CASE("a close ends the read that waits, and still delivers") {
  on_each_poller([]() -> task<> {
    connection link = co_await with_message_queued();
    auto reading = go(attempt(read_text(link.near)));
    co_await yield();
    link.near.close();
    CHECK((co_await reading).error() == std::errc::bad_file_descriptor);
    co_await link.far.write_all("late");
    CHECK((co_await read_text(link.far) == message));
  });
}

TEST_CASE("a peer that leaves without it fails close_stream, and is reported after close") {
  reports heard;
  on_each_poller(
      [&]() -> task<> {
        connection awaited = co_await with_message_queued();
        awaited.far.close();
        const result<> closed = co_await attempt(close_stream(awaited.near));
        CHECK(closed.error() == std::errc::connection_reset);
        CHECK(message_of(closed).c_str() == Contains("has not acknowledged the last"));

        const std::size_t count = heard.lines().size();
        connection plain = co_await with_message_queued();
        plain.near.close();
        plain.far.close();
        co_await until([&] { return heard.lines().size() > count; });
      },
      {.on_error = heard.sink()});
  REQUIRE(heard.lines().size() == 2);
  CHECK(heard.lines()[0].c_str() == Contains("a socket was closed: close the connection to 127."));
}

TEST_CASE("a Unix socket that is closed with input unread gives its peer the end, and no reset") {
  on_each_poller([]() -> task<> {
    auto ends = unix_stream::pair();
    co_await ends.first.write_all("answer");
    co_await ends.second.write_all("unread");
    ends.first.close();
    CHECK(co_await read_everything(ends.second) == "answer");
  });
}

TEST_CASE("closing leaves the connection to a duplicate of the native handle") {
  on_each_poller([]() -> task<> {
    connection link = co_await with_input_unread();
    const int copy = dup(link.near.native_handle());
    link.near.close();
    CHECK((co_await read_text(link.far, message.size()) == message));
    std::array<char, 16> input{};
    CHECK(recv(copy, input.data(), input.size(), MSG_DONTWAIT) == 6);
    CHECK(send(copy, "more", 4, MSG_NOSIGNAL) == 4);
    close(copy);
    CHECK(co_await read_text(link.far) == "more");
  });
}

TEST_CASE("a G that closes and exits still delivers") {
  tcp_listener listener = tcp_listener::bind("127.0.0.1:0");
  listener.set_receive_buffer_size(16'384);
  const auto send_and_exit = [&]() -> task<> {
    tcp_stream peer = co_await tcp_stream::connect(listener.local_address());
    peer.set_send_buffer_size(200'000);
    co_await peer.write_all(message);
    co_await peer.readable();
    peer.close();
    std::exit(0);  // NOLINT(concurrency-mt-unsafe)
  };
  (void)std::fflush(nullptr);
  const pid_t child = fork();
  REQUIRE(child >= 0);
  if (child == 0) run(send_and_exit, {.single_thread = true});
  run([&]() -> task<> {
    tcp_stream peer = co_await listener.accept();
    std::string got;
    // It speaks as it reads, which a socket that is gone answers with a reset. That may come once
    // the kernel here has all the bytes.
    for (std::array<char, 4096> piece{}; got.size() < message.size();) {
      (void)co_await attempt(peer.write_all("more"));
      co_await sleep(std::chrono::milliseconds(2));
      const std::size_t count = co_await peer.read(piece);
      if (count == 0) break;
      got.append(piece.data(), count);
    }
    CHECK((got == message));
  });
  waitpid(child, nullptr, 0);
}

TEST_CASE("what a G that exits could not deliver is reported, and the exit code stays") {
  (void)std::fflush(nullptr);
  const child_outcome child = in_child_process([] {
    const auto send_and_exit = []() -> task<> {
      connection link = co_await with_message_queued();
      link.near.close();
      std::exit(7);  // NOLINT(concurrency-mt-unsafe)
    };
    run(send_and_exit, {.single_thread = true});
  });
  CHECK(child.exit_code == 7);
  CHECK(child.says("has not acknowledged"));
}

TEST_CASE("as many sockets can linger as a server can have") {
  const lowered_limit few(RLIMIT_NOFILE, 100);
  on_each_poller([]() -> task<> {
    std::vector<tcp_stream> readers;
    for (int i = 0; i < 40; ++i) {
      connection link = co_await with_message_queued();
      readers.push_back(std::move(link.far));
    }
    for (tcp_stream& each : readers) {
      co_await each.write_all("late");
      CHECK((co_await read_text(each) == message));
    }
  });
}

// Last, since the threads that it starts stay.
TEST_CASE("a socket that a plain thread closes delivers too") {
  connection link = wait(with_input_unread());
  link.near.close();
  wait(link.far.write_all("late"));
  CHECK((wait(read_text(link.far)) == message));
}

}  // namespace
