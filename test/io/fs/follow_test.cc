// follow(): the lines of a file as it grows and is rotated.
#include <doctest/doctest.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <vector>

#include <weft/io/driver/readiness.h>
#include <weft/io/fs/file.h>
#include <weft/io/fs/follow.h>
#include <weft/sched/channel/channel.h>
#include <weft/sched/channel/select.h>
#include <weft/sched/executor/go.h>
#include <weft/sched/executor/when_all.h>
#include <weft/sched/fiber/wait.h>
#include <weft/sched/time/sleep.h>
#include <weft/test/support/io.h>
#include <weft/test/support/process.h>

namespace weft {
namespace {

using namespace std::chrono_literals;
using test::append_to;
using test::in_a_fiber;
using test::scratch_directory;

// Follows a file in a G of its own, so that waiting for a line can time out.
class tail {
 public:
  explicit tail(const std::string& path, follow_options settings = {}) {
    settings.interval = 200us;
    pump_ = go(pump, follow(path, std::move(settings)), lines_);
  }
  ~tail() {
    pump_.cancel();
    try {
      wait(pump_);
    } catch (const cancelled&) {
    }
  }
  std::string next() { return wait(lines_.recv()).value(); }
  bool is_quiet() { return wait(select_in_order(lines_.recv(), sleep(10ms))).index() == 1; }

 private:
  static task<> pump(async_generator<std::string> source, channel<std::string> to) {
    while (auto line = co_await source.next()) co_await to.send(std::move(*line));
  }
  channel<std::string> lines_;
  join_handle<> pump_;
};

TEST_CASE("follow waits for a file and for the end of each line") {
  in_a_fiber([] {
    const scratch_directory scratch;
    const std::string path = scratch / "log";
    std::vector<std::uint64_t> skipped;
    tail log(path, {.limit = 8, .on_too_long = [&](auto line) { skipped.push_back(line); }});
    CHECK(log.is_quiet());
    append_to(path, "\xEF\xBB\xBFone\r\ntw");
    CHECK(log.next() == "one");
    CHECK(log.is_quiet());
    append_to(path, "o\n" + std::string(200'000, 'x') + "\n\n12345678\r\n");
    CHECK(log.next() == "two");
    CHECK(log.next().empty());
    CHECK(log.next() == "12345678");
    CHECK(skipped == std::vector<std::uint64_t>{3});
  });
}

TEST_CASE("follow goes through rotation and truncation, and never yields half a line") {
  std::atomic<int> dropped = 0;
  const auto body = [] {
    const scratch_directory scratch;
    const std::string path = scratch / "log";
    append_to(path, "first\n");
    tail log(path);
    CHECK(log.next() == "first");

    // The writer goes on with the old file for a while.
    std::filesystem::rename(path, scratch / "old");
    append_to(path, "");
    CHECK(log.is_quiet());
    append_to(scratch / "old", "late\nhalf");
    append_to(path, "second\n");
    CHECK(log.next() == "late");
    CHECK(log.next() == "second");
    // Another writer moves later still.
    append_to(scratch / "old", " of a line\nlater\n");
    CHECK(log.next() == "later");

    std::filesystem::resize_file(path, 0);
    append_to(path, "3\n");
    CHECK(log.next() == "3");
    // Truncated and grown again between two looks.
    std::fstream(path, std::ios::in | std::ios::out) << "longer than before\n";
    CHECK(log.next() == "longer than before");
  };
  in_a_fiber(body, {.on_error = [&](auto /*context*/, const auto& /*error*/) { ++dropped; }});
  CHECK(dropped == 2);
}

TEST_CASE("follow from the end leaves out a line that was begun") {
  in_a_fiber([] {
    const scratch_directory scratch;
    const std::string path = scratch / "log";
    append_to(path, std::string(1000, 'x') + "\nold\nhal");
    auto each = follow(path, {.from_end = true, .interval = 200us});
    // Wherever it finds the end, that is inside a line.
    const auto keep_writing = [&]() -> task<> {
      for (;; co_await sleep(1ms)) append_to(path, "f\nwhole\nhal");
    };
    const auto raced = wait(when_any(each.next(), keep_writing()));
    CHECK(std::get<0>(raced).value() == "whole");
  });
}

TEST_CASE("follow from the end begins before the room that a writer has set aside") {
  in_a_fiber([] {
    const scratch_directory scratch;
    const std::string path = scratch / "log";
    append_to(path, "old\n");
    std::filesystem::resize_file(path, 200'000);
    auto each = follow(path, {.from_end = true, .interval = 200us});
    const auto fill_in = [&]() -> task<> {
      std::fstream log(path, std::ios::in | std::ios::out);
      for (log.seekp(4); log.tellp() < 100'000; co_await sleep(1ms)) log << "new\n" << std::flush;
    };
    CHECK(std::get<0>(wait(when_any(each.next(), fill_in()))) == "new");
  });
}

TEST_CASE("follow from the end does not take a byte-order mark for the start of a line") {
  in_a_fiber([] {
    const scratch_directory scratch;
    const std::string path = scratch / "log";
    append_to(path, "\xEF\xBB\xBF");
    const int reads = inotify_init1(IN_CLOEXEC);
    REQUIRE(inotify_add_watch(reads, path.c_str(), IN_ACCESS) >= 0);
    tail log(path, {.from_end = true});
    // The first read finds the end, and the second is a look for more.
    for (int seen = 0; seen < 2; ++seen) {
      std::array<char, 256> events{};
      wait(readable(reads));
      CHECK(read(reads, events.data(), events.size()) > 0);
    }
    close(reads);
    append_to(path, "first\nsecond\n");
    CHECK(log.next() == "first");
  });
}

TEST_CASE("follow gives every line of a FIFO, as its writers come and go") {
  in_a_fiber([] {
    const scratch_directory scratch;
    const std::string path = scratch / "log";
    REQUIRE(mkfifo(path.c_str(), 0600) == 0);
    tail log(path, {.from_end = true});
    for (int round = 0; round < 3; ++round) {
      std::ofstream writer(path);
      for (const std::string line : {"one", "two", "two"}) {
        writer << line << '\n' << std::flush;
        CHECK(log.next() == line);
      }
      CHECK(log.is_quiet());
    }
    append_to(scratch / "plain", "replaced\n");
    std::filesystem::rename(scratch / "plain", path);
    CHECK(log.next() == "replaced");
  });
}

// As when `program > log` is rotated by copying and truncating: the writer keeps its offset.
TEST_CASE("follow goes over the hole that a truncation leaves, and joins the line that it split") {
  std::atomic<int> dropped = 0;
  const auto body = [] {
    for (const std::uint64_t start : {0ULL, 100'000ULL, 1ULL << 36U}) {
      const scratch_directory scratch;
      const std::string path = scratch / "log";
      file writer = wait(file::open(path, file_mode::write));
      wait(writer.write_at(start, "one\ntw"));
      tail log(path);
      CHECK(log.next() == "one");

      std::filesystem::resize_file(path, 0);
      CHECK(log.is_quiet());
      wait(writer.write_at(start + 6, "o\nhal"));
      CHECK(log.next() == "two");

      // The rest of that line went with the truncation.
      std::filesystem::resize_file(path, 0);
      wait(writer.write_at(start + 13, "three\n"));
      CHECK(log.next() == "three");
    }
  };
  in_a_fiber(body, {.on_error = [&](auto /*context*/, const auto& /*error*/) { ++dropped; }});
  CHECK(dropped == 6);
}

TEST_CASE("follow waits for NULs at the end to be filled in, and keeps those inside a line") {
  using namespace std::string_literals;
  in_a_fiber([] {
    const scratch_directory scratch;
    const std::string path = scratch / "log";
    append_to(path, "one\n\0\0\0t\0o\n"s);
    std::filesystem::resize_file(path, 1U << 30U);
    tail log(path);
    CHECK(log.next() == "one");
    CHECK(log.next() == "t\0o"s);
    CHECK(log.is_quiet());
    wait(wait(file::open(path, file_mode::update)).write_at(11, "three\n"));
    CHECK(log.next() == "three");
  });
}

TEST_CASE("follow reports a new file that it cannot open yet, and goes on with the old one") {
  namespace fs = std::filesystem;
  const test::without_root ordinary;
  channel<std::string> reports(16);
  const auto body = [&] {
    const scratch_directory scratch;
    const std::string path = scratch / "log";
    append_to(path, "first\n");
    tail log(path);
    CHECK(log.next() == "first");

    append_to(scratch / "new", "second\n");
    fs::permissions(scratch / "new", fs::perms::none);
    fs::rename(path, scratch / "old");
    fs::rename(scratch / "new", path);
    CHECK(wait(reports.recv()).value().ends_with("log\": Permission denied"));
    append_to(scratch / "old", "late\n");
    CHECK(log.next() == "late");
    CHECK(log.is_quiet());
    // At the start it is more likely a mistake than a passing state.
    CHECK_THROWS_WITH(wait(follow(path).next()), doctest::Contains("Permission denied"));

    fs::permissions(path, fs::perms::owner_read);
    CHECK(log.next() == "second");
    CHECK(!try_select(reports.recv()).has_value());
  };
  const auto note = [&](auto /*context*/, const std::exception_ptr& error) {
    try {
      std::rethrow_exception(error);
    } catch (const std::exception& thrown) {
      CHECK(try_select(reports.send(thrown.what())).has_value());
    }
  };
  in_a_fiber(body, {.on_error = note});
}

}  // namespace
}  // namespace weft
