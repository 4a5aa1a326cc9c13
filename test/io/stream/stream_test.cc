#include <weft/io/stream/stream.h>

#include <doctest/doctest.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <random>
#include <vector>

#include <weft/io/fs/file.h>
#include <weft/io/net/unix_socket.h>
#include <weft/io/stream/buffered_reader.h>
#include <weft/io/stream/buffered_writer.h>
#include <weft/io/stream/lines.h>
#include <weft/io/stream/memory_stream.h>
#include <weft/io/stream/pipe.h>
#include <weft/sched/executor/go.h>
#include <weft/sched/fiber/wait.h>
#include <weft/test/support/child_process.h>
#include <weft/test/support/io.h>
#include <weft/test/support/process.h>
#include <weft/test/support/runtime.h>
#include <weft/test/support/scripted_stream.h>
#include <weft/test/support/stream_conformance.h>
#include <weft/test/support/tcp.h>

namespace weft {
namespace {

using namespace std::chrono_literals;
using doctest::Contains;
using test::check_one_way_stream;
using test::check_stream;
using test::message_of;
using test::on_each_poller;
using test::scripted;
using texts = std::vector<std::string>;

static_assert(stream<tcp_stream> && stream<unix_stream> && stream<memory_stream> && stream<file>);
static_assert(readable_stream<pipe_reader> && !writable_stream<pipe_reader>);
static_assert(selectable<decltype(memory_stream().readable())>);
static_assert(!selectable<decltype(memory_stream().read(mutable_buffer()))>);

template <class First, class Second = First>
using pair_task = task<std::pair<First, Second>>;

TEST_CASE("TCP conforms") {
  on_each_poller([] {
    return check_stream([]() -> pair_task<tcp_stream> {
      test::connection made = co_await test::connected_pair();
      co_return std::pair(std::move(made.near), std::move(made.far));
    });
  });
}

TEST_CASE("Unix sockets conform") {
  on_each_poller([] {
    return check_stream([]() -> pair_task<unix_stream> { co_return unix_stream::pair(); });
  });
}

TEST_CASE("memory streams conform") {
  run([] {
    return check_stream([]() -> pair_task<memory_stream> { co_return memory_stream::pair(999); });
  });
}

TEST_CASE("pipes conform, and raise no SIGPIPE") {
  on_each_poller([] {
    return check_one_way_stream([]() -> pair_task<pipe_writer, pipe_reader> {
      auto ends = open_pipe();
      co_return std::pair(std::move(ends.second), std::move(ends.first));
    });
  });
}

void write_while_the_reader_leaves() {
  std::signal(SIGPIPE, SIG_DFL);
  on_each_poller([]() -> task<> {
    auto ends = open_pipe();
    const std::string large(1 << 20, 'x');
    const auto leave = [&]() -> task<> {
      co_await ends.first.readable();
      ends.first.close();
    };
    std::size_t written = 0;
    const auto both = co_await when_all(attempt(ends.second.write_all(large, written)), leave());
    CHECK(std::get<0>(both).error() == std::errc::broken_pipe);
    CHECK(message_of(std::get<0>(both)).c_str() == Contains("write to a pipe"));
    CHECK(written > 0);
    CHECK(written < large.size());
  });
}

TEST_CASE("a pipe's reader that leaves during a write raises no SIGPIPE") {
  write_while_the_reader_leaves();
  // As before Linux 6.18, which has a flag for that.
  test::on_thread_denying(SYS_pwritev2, EOPNOTSUPP, write_while_the_reader_leaves);
}

TEST_CASE("files conform") {
  const test::scratch_directory scratch;
  on_each_poller([&] {
    return check_one_way_stream(
        [&]() -> pair_task<file> {
          file writer = co_await file::open(scratch / "data", file_mode::write);
          file reader = co_await file::open(scratch / "data");
          co_return std::pair(std::move(writer), std::move(reader));
        },
        {.waits = false});
  });
}

// As a process inherits them: blocking, and someone else's.
std::pair<file, file> inherited(int writing, int reading) {
  std::pair ends(file::duplicate(writing), file::duplicate(reading));
  CHECK((fcntl(reading, F_GETFL) & O_NONBLOCK) == 0);
  CHECK((fcntl(writing, F_GETFL) & O_NONBLOCK) == 0);
  close(writing);
  close(reading);
  return ends;
}

TEST_CASE("standard streams conform, be they pipes or sockets") {
  on_each_poller([]() -> task<> {
    co_await check_one_way_stream([]() -> pair_task<file> {
      std::array<int, 2> ends{};
      REQUIRE(pipe(ends.data()) == 0);
      co_return inherited(ends[1], ends[0]);
    });
    co_await check_one_way_stream([]() -> pair_task<file> {
      std::array<int, 2> ends{};
      REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0);
      co_return inherited(ends[1], ends[0]);
    });
  });
}

TEST_CASE("a terminal gives lines, can be timed out, and stays ended after Ctrl-D") {
  on_each_poller([]() -> task<> {
    const int master = posix_openpt(O_RDWR | O_NOCTTY);
    REQUIRE(master >= 0);
    REQUIRE(unlockpt(master) == 0);
    auto ends = inherited(master, open(ptsname(master), O_RDWR | O_NOCTTY));
    file& keyboard = ends.first;
    buffered_reader terminal(ends.second);
    std::array<char, 16> screen{};
    const auto blank = co_await attempt(timeout(1ms, keyboard.read(screen)));
    CHECK(blank.error() == std::errc::timed_out);
    const auto idle = co_await attempt(timeout(1ms, terminal.read_line()));
    CHECK(idle.error() == std::errc::timed_out);

    co_await keyboard.write_all("hi\n\x04more\n");
    const auto line = co_await terminal.read_line();
    CHECK(line == "hi");
    for (int times = 0; times < 2; ++times) {
      const auto end = co_await terminal.read_line();
      CHECK(!end.has_value());
    }
    const std::size_t echoed = co_await keyboard.read(screen);
    CHECK(echoed > 0);
    CHECK(screen[0] == 'h');
  });
}

TEST_CASE("a buffered reader conforms") {
  run([] {
    return check_one_way_stream([]() -> pair_task<memory_stream, buffered_reader> {
      auto ends = memory_stream::pair(999);
      co_return std::pair(std::move(ends.first),
                          buffered_reader(std::move(ends.second), {.buffer_size = 10'000}));
    });
  });
}

TEST_CASE("a vectored write sends many buffers of any size as one message") {
  const std::string whole = test::pattern(700'000);
  std::vector<const_buffer> parts;
  std::mt19937 random(1);  // NOLINT(cert-*)
  for (std::string_view rest = whole; !rest.empty(); rest.remove_prefix(parts.back().size()))
    parts.emplace_back(rest.substr(0, random() % 3 == 0 ? 0 : random() % 9000));
  const auto send = [&](auto& to) -> task<> {
    co_await to.write_all(std::span<const const_buffer>());
    co_await when_all(to.write_all(parts), write_parts(to, "", "", ""));
    const std::string tail = "c";
    co_await write_parts(to, "a", std::string_view("b"), tail);
    to.shutdown();
  };
  on_each_poller([&]() -> task<> {
    auto sockets = unix_stream::pair();
    auto pipe = open_pipe();
    const auto all = co_await when_all(send(sockets.first), test::read_everything(sockets.second),
                                       send(pipe.second), test::read_everything(pipe.first));
    CHECK((std::get<1>(all) == whole + "abc"));
    CHECK((std::get<3>(all) == whole + "abc"));

    auto stuck = unix_stream::pair();
    co_await when_any(stuck.first.write_all(parts), stuck.second.readable());
    const result<> next = co_await attempt(stuck.first.write_all("next"));
    CHECK(next.error() == std::errc::broken_pipe);

    auto memory = memory_stream::pair();
    co_await write_parts(memory.first, "a", "b");
    memory.first.close();
    const std::string joined = co_await test::read_everything(memory.second);
    CHECK(joined == "ab");
  });
}

TEST_CASE("copy joins streams of different kinds, from a fiber too") {
  on_each_poller([]() -> task<> {
    const std::string sent = test::pattern(500'000);
    auto pipe = open_pipe();
    auto memory = memory_stream::pair();
    auto copier = go_fiber([&] {
      const std::uint64_t count = wait(copy(pipe.first, memory.first));
      memory.first.shutdown();
      return count;
    });
    const auto all = co_await when_all(test::write_and_end(pipe.second, sent),
                                       test::read_everything(memory.second), copier);
    CHECK((std::get<1>(all) == sent));
    CHECK(std::get<2>(all) == sent.size());
  });
}

texts all_of(async_generator<std::string> source) {
  texts all;
  while (auto item = wait(source.next())) all.push_back(*item);
  return all;
}

TEST_CASE("a line ends in LF, CRLF or the end of the input, however the bytes come") {
  for (const std::size_t step : {1, 2, 100}) {
    const auto lines_of = [&](const char* text) { return all_of(lines(scripted{text, step})); };
    CHECK(lines_of("a\nb\r\n\r\n\nc\rd\nlast") == texts{"a", "b", "", "", "c\rd", "last"});
    CHECK(lines_of("a\r") == texts{"a"});
    CHECK(lines_of("\n") == texts{""});
    CHECK(lines_of("").empty());
    CHECK(lines_of("\xEF\xBB\xBF").empty());
    CHECK(lines_of("\xEF\xBB") == texts{"\xEF\xBB"});
    CHECK(lines_of("\xEF\xBB\xBFx\n\xEF\xBB\xBFy") == texts{"x", "\xEF\xBB\xBFy"});
  }
}

TEST_CASE("random texts split as a plain loop splits them") {
  run([]() -> task<> {
    std::mt19937 random(2);  // NOLINT(cert-*)
    for (int round = 0; round < 200; ++round) {
      texts expected(random() % 8);
      std::string text;
      const bool by_line = round % 2 == 0;
      for (std::string& record : expected) {
        record = std::string(random() % 3, '-') + std::string(1 + random() % 40, 'x');
        text += record + (!by_line ? "--!" : random() % 2 == 0 ? "\n" : "\r\n");
      }
      scripted source{text, 1 + random() % 50};
      buffered_reader in(source, {.limit = 42, .buffer_size = 1 + random() % 20});
      texts got;
      for (;;) {
        auto reading = by_line ? in.read_line() : in.read_until("--!");
        const auto record = co_await reading;
        if (!record) break;
        got.push_back(*record);
      }
      CHECK(got == expected);
    }
  });
}

TEST_CASE("input past the limit is refused at once, and can be skipped") {
  scripted source{"1234\r\n" + std::string(100'000, 'x') + "\nnext\n", 3};
  buffered_reader in(source, {.limit = 4});
  CHECK(wait(in.read_line()) == "1234");
  const auto refused = wait(attempt(in.read_line()));
  CHECK(refused.error() == io_errc::too_long);
  CHECK(message_of(refused).c_str() == Contains("limit of 4 bytes"));
  CHECK(source.at < 20);
  CHECK(wait(attempt(in.read_until(";"))).error() == io_errc::too_long);
  CHECK(wait(attempt(in.read_exact(5))).error() == io_errc::too_long);
  CHECK(wait(attempt(in.read_to_end())).error() == io_errc::too_long);
  wait(in.skip_line());
  CHECK(wait(in.read_line()) == "next");

  const scripted text{"a\n12345\nb\n123456"};
  CHECK_THROWS_WITH(all_of(lines(scripted(text), {.limit = 4})), Contains("line 2 is longer"));
  std::vector<std::uint64_t> skipped;
  const line_options lenient{.limit = 4, .on_too_long = [&](auto n) { skipped.push_back(n); }};
  CHECK(all_of(lines(scripted(text), lenient)) == texts{"a", "b"});
  CHECK(skipped == std::vector<std::uint64_t>{2, 4});
}

TEST_CASE("an end in the middle is an error that keeps the bytes") {
  buffered_reader in(scripted{"abcde", 2});
  std::array<char, 2> two{};
  wait(in.read_exact(two));
  CHECK(two[1] == 'b');
  CHECK(wait(attempt(in.read_exact(4))).error() == io_errc::unexpected_end);
  CHECK(wait(attempt(in.read_until(";"))).error() == io_errc::unexpected_end);
  CHECK(wait(in.read_to_end()) == "cde");
  CHECK(!wait(in.read_until(";")).has_value());
}

TEST_CASE("a timeout on a compound read loses no partial input") {
  on_each_poller([]() -> task<> {
    auto ends = unix_stream::pair();
    buffered_reader in(ends.second, {.buffer_size = 2});
    std::string exact(5, ' ');
    const auto interrupt = [&](auto reading) -> task<> {
      co_await ends.first.write_all("abc");
      while (in.buffered().size() < 3) {
        const auto cut = co_await attempt(timeout(1ms, reading()));
        CHECK(cut.error() == std::errc::timed_out);
      }
      co_await ends.first.write_all("d\n");
    };
    co_await interrupt([&] { return in.read_line(); });
    const auto line = co_await in.read_line();
    CHECK(line == "abcd");
    co_await interrupt([&] { return in.read_until("cd\n"); });
    const auto record = co_await in.read_until("cd\n");
    CHECK(record == "ab");
    co_await interrupt([&] { return in.read_exact(exact); });
    co_await in.read_exact(exact);
    CHECK(exact == "abcd\n");
  });
}

TEST_CASE("chunks gives what each read does, and lines leaves the rest in a reader") {
  CHECK(all_of(chunks(scripted{"abcde"}, 2)) == texts{"ab", "cd", "e"});
  buffered_reader in(scripted{"head\nbody"});
  auto each = lines(in);
  CHECK(wait(each.next()) == "head");
  CHECK(in.buffered() == "body");
}

TEST_CASE("a buffered writer gathers, keeps order, and loses nothing to a timeout") {
  run([]() -> task<> {
    auto ends = memory_stream::pair(4);
    buffered_writer out(ends.first, 8);
    co_await out.write_all("abc");
    co_await out.write_all("def");
    CHECK(out.pending() == 6);
    while (out.pending() == 6) {
      const result<> cut = co_await attempt(timeout(1ms, out.write_all("never")));
      CHECK(cut.error() == std::errc::timed_out);
    }
    CHECK(out.pending() == 2);
    const auto rest = [&]() -> task<> {
      co_await out.write_all("larger than the buffer");
      co_await out.write("!");
      co_await out.shutdown();
    };
    const auto both = co_await when_all(rest(), test::read_everything(ends.second));
    CHECK(std::get<1>(both) == "abcdeflarger than the buffer!");
    const result<> late = co_await attempt(out.write_all("x"));
    CHECK(late.error() == std::errc::broken_pipe);
  });
}

TEST_CASE("bytes that were never flushed are reported") {
  std::atomic<int> reports = 0;
  const auto forget = []() -> task<> {
    auto ends = memory_stream::pair();
    buffered_writer out(ends.first);
    co_await out.write_all("lost");
  };
  run(forget, {.on_error = [&](auto /*context*/, const auto& /*error*/) { ++reports; }});
  CHECK(reports == 1);

  const test::child_outcome with_no_runtime = test::in_child_process([] {
    buffered_writer out(memory_stream::pair().first);
    wait(out.write_all("lost"));
  });
  CHECK(with_no_runtime.says("4 bytes were never flushed"));
}

TEST_CASE("misuse of streams is an error") {
  CHECK_THROWS_AS(memory_stream::pair(0), std::invalid_argument);
  CHECK_THROWS_AS(wait(memory_stream().write("x")), std::logic_error);
  CHECK_THROWS_AS(wait(pipe_writer().write("x")), std::logic_error);
  CHECK_THROWS_AS(wait(any_writer().write("x")), std::logic_error);
  CHECK_THROWS_AS(buffered_reader(scripted{}, {.buffer_size = 0}), std::invalid_argument);
  CHECK_THROWS_AS(all_of(chunks(scripted{}, 0)), std::invalid_argument);
  auto ends = memory_stream::pair();
  buffered_reader in(ends.first);
  CHECK_THROWS_AS(in.consume(1), std::logic_error);
  CHECK_THROWS_AS(wait(in.read_until("")), std::invalid_argument);
  CHECK_THROWS_WITH(wait(when_all(in.read_line(), in.read_line())), Contains("two Gs"));
}

}  // namespace
}  // namespace weft
