// copy() where the kernel moves the bytes: between its sockets, through a pipe, and between files.
#include <doctest/doctest.h>
#include <sys/socket.h>

#include <chrono>
#include <string>
#include <string_view>

#include <weft/io/net/internal/descriptor_share.h>
#include <weft/test/support/io.h>
#include <weft/test/support/reports.h>
#include <weft/test/support/tcp.h>
#include <weft/weft.h>

namespace {

using namespace std::chrono_literals;
using namespace weft;
using namespace weft::test;

const std::string content = pattern(4'000'000);

std::size_t pipes() { return weft::detail::descriptor_share::of_splices().taken(); }

// Reads on until the copy that feeds it has a pipe.
task<std::string> read_until_spliced(tcp_stream& from) {
  std::string got;
  while (got.size() < 500'000 || pipes() == 0) {
    REQUIRE(got.size() < content.size() - 1'000'000);
    got += co_await read_text(from, 10'000);
  }
  co_return got;
}

struct relay {
  connection in, out;

  task<std::uint64_t> run() {
    const std::uint64_t count = co_await copy(in.far, out.near);
    out.near.shutdown();
    co_return count;
  }
};

task<relay> make_relay() {
  relay made;
  made.in = co_await connected_pair();
  made.out = co_await connected_pair();
  // So that whatever waits for room is soon made to.
  made.out.near.set_send_buffer_size(65'536);
  made.out.far.set_receive_buffer_size(65'536);
  made.in.far.set_receive_buffer_size(200'000);
  co_return made;
}

TEST_CASE("all arrives in order, and a source that pauses gives the pipe back") {
  on_each_poller([]() -> task<> {
    relay link = co_await make_relay();
    auto copying = go(link.run());
    for (int round = 0; round < 2; ++round) {
      auto writing = go(link.in.near.write_all(content));
      const std::string start = co_await read_until_spliced(link.out.far);
      const std::string rest = co_await read_text(link.out.far, content.size() - start.size());
      CHECK((start + rest == content));
      co_await writing;
      while (pipes() != 0) co_await sleep(1ms);
    }
    link.in.near.shutdown();
    const std::uint64_t count = co_await copying;
    CHECK(count == 2 * content.size());
  });
}

TEST_CASE("an urgent byte is not taken for the end of the stream") {
  on_each_poller([]() -> task<> {
    relay link = co_await make_relay();
    const auto write = [&]() -> task<> {
      co_await link.in.near.write_all(content);
      while (send(link.in.near.native_handle(), "!", 1, MSG_OOB) != 1) co_await sleep(1ms);
      co_await link.in.near.write_all("after");
      link.in.near.shutdown();
    };
    const auto all = co_await when_all(write(), link.run(), read_text(link.out.far));
    CHECK((std::get<2>(all) == content + "after"));
  });
}

TEST_CASE("a cancelled copy reports just what was in the pipe") {
  reports heard;
  std::size_t missing = 0;
  run(
      [&]() -> task<> {
        relay link = co_await make_relay();
        auto writing = go([&]() -> task<> {
          co_await link.in.near.write_all(content);
          link.in.near.shutdown();
        });
        auto copying = go(link.run());
        std::string got = co_await read_until_spliced(link.out.far);
        // Nothing reads, so the copy comes to a stop with bytes in hand.
        co_await sleep(200ms);
        copying.cancel();
        while (!copying.done()) co_await sleep(1ms);
        link.out.near.shutdown();
        got += co_await read_text(link.out.far);
        const std::string unread = co_await read_text(link.in.far);
        co_await writing;
        CHECK(content.starts_with(got));
        CHECK(content.ends_with(unread));
        missing = content.size() - got.size() - unread.size();
      },
      {.on_error = heard.sink()});
  CHECK(pipes() == 0);
  // The sink may happen to have room for a small rest.
  REQUIRE(heard.lines().size() == (missing != 0 ? 1 : 0));
  for (const std::string& line : heard.lines())
    CHECK(line.find(": " + std::to_string(missing) + " bytes") != std::string::npos);
}

TEST_CASE("a sink that has gone is an error that names it, and no SIGPIPE") {
  on_each_poller([]() -> task<> {
    relay link = co_await make_relay();
    auto writing = go(attempt(link.in.near.write_all(content)));
    auto copying = go(attempt(link.run()));
    co_await read_until_spliced(link.out.far);
    // A peer that has ended its side first leaves the writer with EPIPE.
    link.out.far.shutdown();
    link.out.far.reset();
    const result<std::uint64_t> copied = co_await copying;
    CHECK(message_of(copied).starts_with("write to " + link.out.near.peer_address().to_string()));
    link.in.far.reset();
    (void)co_await writing;
    link.in.near.reset();
  });
}

TEST_CASE("a file is copied from its position to the other's, also one that appends") {
  const scratch_directory folder;
  append_to(folder / "from", content);
  run([&]() -> task<> {
    for (const file_mode mode : {file_mode::write, file_mode::append}) {
      const std::string path = folder / (mode == file_mode::write ? "written" : "appended");
      file from = co_await file::open(folder / "from");
      file to = co_await file::open(path, mode);
      std::string skipped(5, '\0');
      co_await from.read(skipped);
      co_await to.write_all("<");
      const std::uint64_t count = co_await copy(from, to);
      co_await to.write_all(">");
      CHECK(count == content.size() - 5);
      buffered_reader written(co_await file::open(path), {.limit = 2 * content.size()});
      const std::string whole = co_await written.read_to_end();
      CHECK((whole == '<' + content.substr(5) + '>'));
    }
  });
}

}  // namespace
