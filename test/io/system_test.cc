// Files, following them, signals and subprocesses.
#include <doctest/doctest.h>
#include <pthread.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <thread>
#include <vector>

#include <weft/core/attempt.h>
#include <weft/io/file.h>
#include <weft/io/follow.h>
#include <weft/io/signal_set.h>
#include <weft/io/subprocess.h>
#include <weft/sched/channel.h>
#include <weft/sched/go.h>
#include <weft/sched/select.h>
#include <weft/sched/timeout.h>
#include <weft/sched/wait.h>
#include <weft/sched/when_all.h>
#include <weft/test/support/child_process.h>
#include <weft/test/support/io.h>
#include <weft/test/support/process.h>
#include <weft/test/support/runtime.h>

namespace weft {
namespace {

using namespace std::chrono_literals;
using doctest::Contains;
using test::append_to;
using test::message_of;
using test::on_each_poller;
using test::scratch_directory;
using words = std::vector<std::string>;

// So that a test reads from top to bottom, and every call is also seen to work from a fiber.
template <std::invocable Body>
void in_a_fiber(Body body, options settings = {}) {
  on_each_poller([&] { return go_fiber(body); }, std::move(settings));
}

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
  const long before = test::open_descriptors();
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

TEST_CASE("a signal reaches every set that has it, whichever thread it hits") {
  in_a_fiber([] {
    signal_set both{SIGUSR1, SIGUSR2};
    signal_set second{SIGUSR2};
    CHECK(wait(select(both.next(), sleep(1ms))).index() == 1);
    auto waiting = go(both.next());
    std::thread([] { pthread_kill(pthread_self(), SIGUSR2); }).join();
    CHECK(wait(waiting) == SIGUSR2);
    kill(getpid(), SIGUSR1);
    CHECK(wait(both.next()) == SIGUSR1);
    CHECK(std::get<0>(try_select(second.next()).value()) == SIGUSR2);
    CHECK(!try_select(second.next()).has_value());

    auto woken = go(attempt(second.next()));
    second.close();
    CHECK(wait(woken).error() == std::errc::bad_file_descriptor);
  });
}

TEST_CASE("each signal is taken once, by the select that it wins") {
  in_a_fiber([] {
    signal_set signals{SIGUSR1};
    channel<int> taken;
    const auto listen = [&]() -> task<> {
      for (;;) {
        const auto got = co_await select(signals.next(), sleep(30us));
        if (got.index() == 0) co_await taken.send(int{std::get<0>(got)});
      }
    };
    const auto send_many = [&]() -> task<> {
      for (int round = 0; round < test::scaled(300); ++round) {
        kill(getpid(), SIGUSR1);
        const auto number = co_await taken.recv();
        CHECK(number == SIGUSR1);
      }
    };
    wait(when_any(listen(), listen(), send_many()));
    CHECK(!try_select(signals.next()).has_value());
  });
}

TEST_CASE("a signal has its old effect after its last set, and in a child of fork") {
  static std::atomic<int> handled = 0;
  std::signal(SIGUSR1, [](int /*number*/) { ++handled; });
  {
    const signal_set outer{SIGUSR1, SIGUSR2};
    signal_set{SIGUSR1}.close();
    raise(SIGUSR1);
    CHECK(handled == 0);
    CHECK(test::in_child_process([] { raise(SIGUSR2); }).signal == SIGUSR2);
  }
  raise(SIGUSR1);
  CHECK(handled == 1);
  std::signal(SIGUSR1, SIG_DFL);

  for (const int bad : {0, -1, 65, 32, SIGKILL, SIGSEGV})
    CHECK_THROWS_AS(signal_set{bad}, std::invalid_argument);
}

bool has_no_children() { return waitpid(-1, nullptr, WNOHANG) < 0 && errno == ECHILD; }

TEST_CASE("a child gets its arguments as they are, and its status and output come back") {
  in_a_fiber([] {
    CHECK(wait(run_process({"printf", "%s|", "a b", "$HOME;*", ""})).output == "a b|$HOME;*||");

    const process_result failed = wait(run_process({"sh", "-c", "echo oops >&2; exit 3"}));
    CHECK(!failed.status.success());
    CHECK(failed.status.to_string() == "exit code 3");
    CHECK(failed.error == "oops\n");

    const std::string large(1 << 20, 'x');
    CHECK((wait(run_process({"cat"}, {.input = large})).output == large));
    CHECK(wait(run_process({"true"}, {.input = large})).status.success());

    const scratch_directory scratch;
    append_to(scratch / "only", "");
    CHECK(wait(run_process({"ls"}, {.directory = scratch.path()})).output == "only\n");
    CHECK(wait(run_process({"env"}, {.environment = words{"A=1"}})).output == "A=1\n");
  });
}

TEST_CASE("a child is talked to through pipes, and signalled") {
  std::signal(SIGTERM, SIG_IGN);
  in_a_fiber([] {
    auto child =
        subprocess::start({"sh", "-c", "exec cat >&2"},
                          {.input = stdio::pipe, .output = stdio::pipe, .error = stdio::merge});
    CHECK(!child.error);
    wait(child.input.write_all("ping\n"));
    CHECK(wait(buffered_reader(child.output).read_line()) == "ping");
    CHECK(wait(select(child.exited(), sleep(1ms))).index() == 1);
    child.kill(SIGTERM);
    CHECK(wait(child.wait()).signal == SIGTERM);
    CHECK(wait(child.wait()).to_string() == "signal 15");
    child.kill();
    CHECK(wait(attempt(child.input.write_all("x"))).error() == std::errc::broken_pipe);
    CHECK(wait(subprocess::start({"cat"}, {.input = stdio::null}).wait()).success());
  });
  std::signal(SIGTERM, SIG_DFL);
}

TEST_CASE("a child is killed and reaped on cancellation, on an error and when it is dropped") {
  const long before = test::open_descriptors();
  in_a_fiber([] {
    auto child = subprocess::start({"sleep", "100"});
    CHECK(wait(attempt(timeout(1ms, child.wait()))).error() == std::errc::timed_out);
    CHECK(has_no_children());
    CHECK(wait(child.wait()).signal == SIGKILL);

    CHECK(wait(attempt(timeout(1ms, run_process({"sleep", "100"})))).error() ==
          std::errc::timed_out);
    CHECK_THROWS_WITH(wait(run_process({"yes"}, {.limit = 1000})), Contains("\"yes\" wrote more"));
    subprocess::start({"sleep", "100"});
    CHECK(has_no_children());

    // The pipe ends only when the grandchild has.
    auto group = subprocess::start({"sh", "-c", "sleep 100 & echo started; wait"},
                                   {.output = stdio::pipe, .own_group = true});
    buffered_reader output(group.output);
    CHECK(wait(output.read_line()) == "started");
    group.kill();
    CHECK(wait(output.read_to_end()).empty());
  });
  CHECK(test::open_descriptors() == before);
}

TEST_CASE("a child that someone else has reaped is not signalled by its id, which may be reused") {
  for (const bool own_group : {false, true}) {
    auto child = subprocess::start({"true"}, {.own_group = own_group});
    REQUIRE(waitpid(child.id(), nullptr, 0) == child.id());
    test::on_thread_denying(SYS_kill, EPERM, [&] { CHECK_NOTHROW(child.kill()); });
    CHECK(wait(attempt(child.wait())).error() == std::errc::no_child_process);
  }
}

TEST_CASE("where SIGCHLD is ignored a child's status is lost, and the error says why") {
  std::signal(SIGCHLD, SIG_IGN);
  auto child = subprocess::start({"cat"}, {.input = stdio::pipe});
  child.input.close();
  CHECK_THROWS_WITH(wait(child.wait()), Contains("is SIGCHLD ignored?"));
  std::signal(SIGCHLD, SIG_DFL);
}

TEST_CASE("a group is killed also where a pidfd cannot name one") {
  auto group = subprocess::start({"sh", "-c", "sleep 100 & echo started; wait"},
                                 {.output = stdio::pipe, .own_group = true});
  buffered_reader output(group.output);
  CHECK(wait(output.read_line()) == "started");
  test::on_thread_denying(SYS_pidfd_send_signal, EINVAL, [&] { group.kill(); });
  CHECK(wait(output.read_to_end()).empty());
}

TEST_CASE("a child that cannot be started is an error that names it") {
  const scratch_directory scratch;
  const long before = test::open_descriptors();
  CHECK_THROWS_WITH_AS(subprocess::start({scratch / "absent"}, {.output = stdio::pipe}),
                       Contains("absent\": No such file"), std::system_error);
  CHECK_THROWS_WITH(subprocess::start({"true"}, {.directory = scratch / "gone"}), Contains("gone"));
  CHECK_THROWS_AS(subprocess::start({}), std::invalid_argument);
  CHECK_THROWS_AS(subprocess::start({"echo", std::string(1, '\0')}), std::invalid_argument);
  CHECK_THROWS_AS(subprocess::start({"true"}, {.output = stdio::merge}), std::invalid_argument);
  CHECK_THROWS_AS(subprocess().kill(), std::logic_error);
  test::on_thread_denying(SYS_pidfd_open, EMFILE, [] {
    CHECK_THROWS_WITH(subprocess::start({"sleep", "100"}), Contains("pidfd_open for \"sleep\""));
  });
  CHECK(has_no_children());
  CHECK(test::open_descriptors() == before);
}

}  // namespace
}  // namespace weft
