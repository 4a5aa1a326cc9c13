// Files on a disk, and the FIFOs, terminals and devices that are opened as files.
#include <doctest/doctest.h>
#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <csignal>
#include <vector>

#include <weft/core/task/attempt.h>
#include <weft/io/fs/file.h>
#include <weft/io/stream/buffered_reader.h>
#include <weft/sched/cancel/timeout.h>
#include <weft/sched/executor/go.h>
#include <weft/sched/executor/when_all.h>
#include <weft/sched/fiber/wait.h>
#include <weft/test/support/child_process.h>
#include <weft/test/support/io.h>
#include <weft/test/support/pattern.h>
#include <weft/test/support/process.h>

namespace weft {
namespace {

using namespace std::chrono_literals;
using doctest::Contains;
using test::append_to;
using test::in_a_fiber;
using test::message_of;
using test::scratch_directory;

std::string contents(const std::string& path) {
  return wait(buffered_reader(wait(file::open(path))).read_to_end());
}

TEST_CASE("a file is read and written at offsets, synced, described, renamed and removed") {
  in_a_fiber([] {
    const scratch_directory scratch;
    file data = wait(file::open(scratch / "a", file_mode::create_new, 0600));
    wait(when_all(data.write_at(6, "world"), data.write_at(0, "hello ")));
    wait(data.sync());
    wait(data.sync_data());
    std::string got(8, '-');
    CHECK(wait(data.read_at(6, got)) == 5);
    CHECK(got == "world---");
    CHECK(wait(data.read_at(100, got)) == 0);
    // Offsets leave the position alone.
    CHECK(wait(data.read(got)) == 8);
    CHECK(got == "hello wo");

    constexpr std::uint64_t far = std::uint64_t{5} << 30U;
    wait(data.write_at(far, "!"));
    const file_status status = wait(data.stat());
    CHECK(status.size == far + 1);
    CHECK(status.kind == file_kind::regular);
    CHECK(status.permissions == 0600);
    CHECK(abs(std::chrono::system_clock::now() - status.modified) < 1h);

    wait(file::rename(scratch / "a", scratch / "b"));
    CHECK(wait(file::stat(scratch / "b")).inode == status.inode);
    wait(file::remove(scratch / "b"));
    std::filesystem::create_directory(scratch / "c");
    CHECK(wait(file::stat(scratch / "c")).kind == file_kind::directory);
    wait(file::remove(scratch / "c"));
    CHECK(std::filesystem::is_empty(scratch.path()));
  });
}

TEST_CASE("each mode treats what a file holds as it says") {
  in_a_fiber([] {
    const scratch_directory scratch;
    const std::string path = scratch / "a";
    const auto after = [&](file_mode mode, const char* text) {
      wait(wait(file::open(path, mode)).write_all(text));
      return contents(path);
    };
    CHECK(after(file_mode::append, "abc") == "abc");
    CHECK(after(file_mode::append, "d") == "abcd");
    CHECK(after(file_mode::update, "X") == "Xbcd");
    CHECK(after(file_mode::write, "e") == "e");
    CHECK_THROWS_WITH(after(file_mode::create_new, "f"), Contains("File exists"));
    CHECK_THROWS_WITH(after(file_mode::read, "f"), Contains("write to"));
  });
}

TEST_CASE("a file's errors name the operation and the path") {
  in_a_fiber([] {
    const scratch_directory scratch;
    const std::string absent = scratch / "absent";
    const auto opened = wait(attempt(file::open(absent)));
    CHECK(opened.error() == std::errc::no_such_file_or_directory);
    CHECK(message_of(opened).starts_with("open \"" + absent));
    CHECK_THROWS_WITH(wait(file::stat(absent)), Contains("stat \""));
    CHECK_THROWS_WITH(wait(file::remove(absent)), Contains("remove \""));
    CHECK_THROWS_WITH(wait(file::rename(absent, scratch / "b")), Contains("absent\" to \""));
    CHECK(wait(attempt(file::open(scratch.path()))).error() == std::errc::is_a_directory);
    CHECK_THROWS_AS(wait(file::open(absent + '\0', file_mode::write)), std::invalid_argument);
    CHECK_THROWS_AS(wait(file().sync()), std::logic_error);
    CHECK_THROWS_WITH(file::duplicate(-1, "it"), Contains("open it"));

    file data = wait(file::open(absent, file_mode::update));
    CHECK(wait(attempt(data.write_at(UINT64_MAX, "x"))).error() == std::errc::invalid_argument);
    task<> late = data.write_all("x");
    data = file();
    CHECK(wait(attempt(late)).error() == std::errc::bad_file_descriptor);
  });
}

TEST_CASE("timeouts that race a file's opens and reads lose no byte and no descriptor") {
  const scratch_directory scratch;
  std::string text;
  for (int i = 0; i < 100; ++i) text += std::to_string(i);
  append_to(scratch / "a", text);
  const std::string before = test::open_descriptors();
  in_a_fiber([&] {
    file data = wait(file::open(scratch / "a"));
    std::string got;
    for (int turn = 0; got.size() < text.size(); ++turn) {
      const std::chrono::microseconds patience(turn % 16 == 0 ? 1'000'000 : turn % 16);
      std::array<char, 1> byte{};
      if (auto count = wait(attempt(timeout(patience, data.read(byte)))))
        got.append(byte.data(), count.value());
      const auto opened = wait(attempt(timeout(patience, file::open(scratch / "a"))));
      CHECK((opened || opened.error() == std::errc::timed_out));
    }
    CHECK(got == text);
  });
  CHECK(test::open_descriptors() == before);
}

TEST_CASE("Gs that share a file are served in turn, whether or not they find it busy") {
  constexpr std::size_t block = 3000;
  constexpr std::size_t rounds = 200;
  const auto share = [] {
    const scratch_directory scratch;
    file out = wait(file::open(scratch / "a", file_mode::write));
    const auto write_blocks = [&](char letter) -> task<> {
      const std::string bytes(block, letter);
      for (std::size_t round = 0; round < rounds; ++round) co_await out.write_all(bytes);
    };
    wait(when_all(go(write_blocks, 'a'), go(write_blocks, 'b'), go(write_blocks, 'c')));

    file in = wait(file::open(scratch / "a"));
    const auto count_blocks = [&]() -> task<std::size_t> {
      std::size_t count = 0;
      for (std::string got(block, '-'); co_await in.read(got) == block; ++count)
        CHECK(got.find_first_not_of(got[0]) == std::string::npos);
      co_return count;
    };
    const auto [one, other] = wait(when_all(go(count_blocks), go(count_blocks)));
    CHECK(one + other == 3 * rounds);
  };
  in_a_fiber(share, {.procs = 2});
}

TEST_CASE("a read that is only partly cached is whole, and a file is read on after its end") {
  in_a_fiber([] {
    const scratch_directory scratch;
    const std::string whole = test::pattern(200'000);
    file data = wait(file::open(scratch / "a", file_mode::update));
    for (std::size_t at = 0; at < whole.size(); at += 4000)
      wait(data.write_at(at, std::string_view(whole).substr(at, 4000)));
    wait(data.sync());
    posix_fadvise(data.native_handle(), 65'536, 0, POSIX_FADV_DONTNEED);
    std::string got(whole.size() + 1, '-');
    CHECK(wait(data.read_at(0, got)) == whole.size());
    CHECK((got == whole + '-'));

    CHECK(wait(data.read(got)) == whole.size());
    CHECK(wait(data.read(got)) == 0);
    append_to(scratch / "a", "more");
    CHECK(wait(data.read(got)) == 4);
  });
}

TEST_CASE("a plain thread reads and writes a file as a G does, and a task may not wait for that") {
  const scratch_directory scratch;
  file data = wait(file::open(scratch / "a", file_mode::create_new));
  wait(data.write_all("one\n"));
  CHECK(wait(data.write("two\n")) == 4);
  std::string got(6, '-');
  CHECK(wait(data.read_at(4, got)) == 4);
  CHECK(got == "two\n--");

  file read_only = wait(file::open(scratch / "a"));
  bool threw = false;
  errno = EDOM;
  try {
    wait(read_only.write_all("x"));
  } catch (const std::system_error& error) {
    threw = error.code() == std::errc::bad_file_descriptor && errno == EDOM;
  }
  CHECK(threw);

  buffered_reader in(read_only);
  CHECK(wait(in.read_line()) == "one");
  run([&]() -> task<> {
    CHECK_THROWS_AS(wait(data.write_all("three\n")), std::logic_error);
    CHECK_THROWS_AS(wait(in.read_line()), std::logic_error);
    co_return;
  });
  CHECK(wait(in.read_line()) == "two");
  CHECK(wait(in.read_line()) == std::nullopt);
  data.close();
  CHECK_THROWS_WITH(wait(data.read(got)), Contains("it is closed"));
}

TEST_CASE("a write_all that the disk cuts short fails, and so do later writes") {
  const test::child_outcome child = test::in_child_process([] {
    (void)std::signal(SIGXFSZ, SIG_IGN);
    const auto verdict = []() -> task<int> {
      const scratch_directory scratch;
      file data = co_await file::open(scratch / "a", file_mode::write);
      const test::lowered_limit small_files(RLIMIT_FSIZE, 4);
      const result<> at_offset = co_await attempt(data.write_at(2, "abc"));
      if (at_offset.error() != std::errc::file_too_large) co_return 1;
      const result<> cut = co_await attempt(data.write_all("abcdef"));
      if (cut.error() != std::errc::file_too_large) co_return 2;
      const result<> next = co_await attempt(data.write_all("g"));
      co_return next.error() == std::errc::broken_pipe ? 0 : 3;
    };
    _exit(run(verdict));
  });
  CHECK(child.exit_code == 0);
}

// As standard output and standard error are, after `> log 2>&1`.
TEST_CASE("duplicates that share a file's position never write over each other") {
  in_a_fiber([] {
    constexpr std::size_t writers = 8;
    constexpr std::size_t rounds = 100;
    const std::string block(1000, 'x');
    const scratch_directory scratch;
    file log = wait(file::open(scratch / "log", file_mode::write));
    const auto write_blocks = [&]() -> task<> {
      file own = file::duplicate(log.native_handle());
      for (std::size_t round = 0; round < rounds; ++round) co_await own.write_all(block);
    };
    std::vector<task<>> all;
    all.reserve(writers);
    for (std::size_t i = 0; i < writers; ++i) all.push_back(write_blocks());
    wait(when_all(std::move(all)));
    CHECK(wait(log.stat()).size == writers * rounds * block.size());
  });
}

TEST_CASE("a FIFO's reader waits for a writer, and can be cancelled meanwhile") {
  in_a_fiber([] {
    const scratch_directory scratch;
    const std::string path = scratch / "fifo";
    REQUIRE(mkfifo(path.c_str(), 0600) == 0);
    CHECK(wait(attempt(file::open(path, file_mode::write))).error() ==
          std::errc::no_such_device_or_address);
    file reader = wait(file::open(path));
    std::array<char, 8> buffer{};
    CHECK(wait(attempt(timeout(1ms, reader.read(buffer)))).error() == std::errc::timed_out);
    CHECK(wait(attempt(reader.read_at(0, buffer))).error() == std::errc::invalid_seek);
    append_to(path, "abc");
    // As standard input would be, after its writer has come and gone.
    file inherited = file::duplicate(reader.native_handle());
    CHECK(wait(inherited.read(buffer)) == 3);
    wait(inherited.readable());
    CHECK(wait(reader.read(buffer)) == 0);
  });
}

TEST_CASE("a read of anything that can be polled waits, and can be cancelled") {
  in_a_fiber([] {
    const scratch_directory scratch;
    const int counter = eventfd(0, 0);
    const int changes = inotify_init();
    REQUIRE(inotify_add_watch(changes, scratch.path().c_str(), IN_CREATE) >= 0);
    for (const int descriptor : {counter, changes}) {
      file device = file::duplicate(descriptor);
      std::array<char, 64> buffer{};
      CHECK(wait(attempt(timeout(1ms, device.read(buffer)))).error() == std::errc::timed_out);
      CHECK(wait(attempt(device.read_at(0, buffer))).error() == std::errc::invalid_seek);
      auto reading = go(device.read(buffer));
      if (descriptor == counter) eventfd_write(counter, 1);
      if (descriptor == changes) append_to(scratch / "a", "");
      CHECK(wait(reading) >= 8);
      CHECK((fcntl(descriptor, F_GETFL) & O_NONBLOCK) == 0);
      close(descriptor);
    }
  });
}

TEST_CASE("a write to a device that is full waits, and can be cancelled") {
  in_a_fiber([] {
    const int counter = eventfd(0, 0);
    file device = file::duplicate(counter);
    const auto most = std::bit_cast<std::array<char, 8>>(UINT64_MAX - 1);
    wait(device.write_all(most));
    CHECK(wait(attempt(timeout(1ms, device.write_all(most)))).error() == std::errc::timed_out);
    auto writing = go(device.write(most));
    eventfd_t taken = 0;
    eventfd_read(counter, &taken);
    CHECK(wait(writing) == 8);
    close(counter);
  });
}

TEST_CASE("devices and the kernel's files that never wait are read to their end, and at offsets") {
  in_a_fiber([] {
    CHECK(contents("/dev/null").empty());
    CHECK(contents("/proc/self/mounts").ends_with('\n'));
    std::array<char, 4> buffer{};
    for (const char* path : {"/dev/zero", "/dev/random", "/proc/self/mounts"})
      CHECK(wait(wait(file::open(path)).read_at(1, buffer)) == 4);
    // It can be polled, but never says that it has room.
    file random = wait(file::open("/dev/random", file_mode::append));
    CHECK(wait(random.write("x")) == 1);
    const int blocking = open("/dev/random", O_WRONLY | O_CLOEXEC);
    CHECK(wait(file::duplicate(blocking).write(std::string(10'000, 'x'))) == 10'000);
    close(blocking);
  });
}

// Gives the descriptor of its master side, and its other side.
std::pair<int, file> open_terminal() {
  const int descriptor = posix_openpt(O_RDWR | O_NOCTTY);
  std::array<char, 64> path{};
  REQUIRE(unlockpt(descriptor) == 0);
  REQUIRE(ptsname_r(descriptor, path.data(), path.size()) == 0);
  return {descriptor, wait(file::open(path.data(), file_mode::update))};
}

TEST_CASE("a terminal's hang-up is the end of its stream, on either side") {
  in_a_fiber([] {
    for (const bool master_reads : {true, false}) {
      auto [descriptor, slave] = open_terminal();
      file master = file::duplicate(descriptor);
      close(descriptor);

      buffered_reader reader(master_reads ? master : slave);
      file& writer = master_reads ? slave : master;
      wait(writer.write_all("last\n"));
      CHECK(wait(reader.read_line()) == "last");
      auto rest = go(reader.read_to_end());
      writer.close();
      CHECK(wait(rest).empty());
    }
  });
}

TEST_CASE("a write to a terminal that nobody reads can be cancelled") {
  in_a_fiber([] {
    const auto [descriptor, slave] = open_terminal();
    std::string typed;
    while (typed.size() < 300'000) typed += "123456789\n";
    // Each round meets the kernel's buffers at another boundary.
    for (std::size_t start = 0; start < 8; ++start) {
      tcflush(slave.native_handle(), TCIOFLUSH);
      file master = file::duplicate(descriptor);
      wait(master.write_all(typed.substr(0, 1 + start * 333)));
      CHECK(wait(attempt(timeout(5ms, master.write_all(typed)))).error() == std::errc::timed_out);
    }
    close(descriptor);
  });
}

TEST_CASE("file calls finish at the limit on threads") {
  const test::without_root ordinary;
  in_a_fiber([] {
    const scratch_directory scratch;
    const test::lowered_limit no_threads(RLIMIT_NPROC, 0);
    file data = wait(file::open(scratch / "a", file_mode::write));
    wait(data.write_all("abc"));
    wait(data.sync());
    wait(file::rename(scratch / "a", scratch / "b"));
    CHECK(wait(file::stat(scratch / "b")).size == 3);
  });
}

TEST_CASE("standard descriptors that are closed are taken by nothing else, and say so when used") {
  const test::child_outcome child = test::in_child_process([] {
    for (const int number : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) close(number);
    const int verdict = run([]() -> task<int> {
      const file opened = co_await file::open("/dev/zero");
      if (opened.native_handle() <= STDERR_FILENO) co_return 1;
      std::array<char, 8> buffer{};
      const auto read = co_await attempt(standard_input().read(buffer));
      if (read.error() != std::errc::bad_file_descriptor) co_return 2;
      const auto written = co_await attempt(standard_output().write_all("8 bytes."));
      if (written.error() != std::errc::bad_file_descriptor) co_return 3;
      co_await standard_error().write_all("nobody listens");
      co_return 0;
    });
    _exit(verdict);
  });
  CHECK(child.exit_code == 0);
}

}  // namespace
}  // namespace weft
