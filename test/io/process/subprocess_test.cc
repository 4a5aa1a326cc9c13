// Starting children, talking to them, and leaving none behind.
#include <doctest/doctest.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <thread>
#include <vector>

#include <weft/core/task/attempt.h>
#include <weft/io/fs/file.h>
#include <weft/io/process/signal_set.h>
#include <weft/io/process/subprocess.h>
#include <weft/io/stream/buffered_reader.h>
#include <weft/sched/cancel/timeout.h>
#include <weft/sched/channel/select.h>
#include <weft/sched/executor/pin_thread.h>
#include <weft/sched/executor/when_all.h>
#include <weft/sched/fiber/wait.h>
#include <weft/sched/time/sleep.h>
#include <weft/test/support/child_process.h>
#include <weft/test/support/io.h>
#include <weft/test/support/process.h>
#include <weft/test/support/runtime.h>

namespace weft {
namespace {

using namespace std::chrono_literals;
using doctest::Contains;
using test::append_to;
using test::in_a_fiber;
using test::scratch_directory;
using words = std::vector<std::string>;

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
  const std::string before = test::open_descriptors();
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

TEST_CASE(
    "where SIGCHLD is ignored a child's status is kept, and no other child is left a zombie") {
  for (const bool by_flag : {false, true}) {
    struct sigaction ignoring{};
    ignoring.sa_handler = by_flag ? SIG_DFL : SIG_IGN;
    ignoring.sa_flags = by_flag ? SA_NOCLDWAIT : 0;
    sigaction(SIGCHLD, &ignoring, nullptr);
    CHECK(wait(run_process({"sh", "-c", "exit 3"})).status.code == 3);

    signal_set meanwhile{SIGCHLD};
    auto child = subprocess::start({"cat"}, {.input = stdio::pipe});
    meanwhile.close();
    const pid_t other = fork();
    if (other == 0) _exit(0);
    siginfo_t ended{};
    waitid(P_PID, static_cast<id_t>(other), &ended, WEXITED | WNOWAIT);
    child.input.close();
    CHECK(wait(child.wait()).success());
    CHECK(has_no_children());

    struct sigaction afterwards{};
    sigaction(SIGCHLD, nullptr, &afterwards);
    CHECK((afterwards.sa_handler == ignoring.sa_handler));
    CHECK((afterwards.sa_flags & SA_NOCLDWAIT) == ignoring.sa_flags);
  }
  std::signal(SIGCHLD, SIG_DFL);
}

TEST_CASE("a child is immune to hang-ups if this process is, as under nohup") {
  const words command{"sh", "-c", "kill -HUP $$"};
  CHECK(wait(run_process(command)).status.signal == SIGHUP);
  std::signal(SIGHUP, SIG_IGN);
  CHECK(wait(run_process(command)).status.success());
  std::signal(SIGHUP, SIG_DFL);
}

// A FIFO that a descendant holds open while it lives, so that its start and its end can be awaited.
class witness {
 public:
  witness() {
    REQUIRE(mkfifo((scratch_ / "fifo").c_str(), 0600) == 0);
    fifo_ = wait(file::open(scratch_ / "fifo"));
  }
  // A shell runs `script`, in which "$@" is a command that stays for 1,000 seconds.
  [[nodiscard]] words command(const std::string& script) const {
    return {"sh",
            "-c",
            script,
            "sh",
            "sh",
            "-c",
            "exec >$0; echo $$; exec sleep 1000",
            scratch_ / "fifo"};
  }
  task<pid_t> started() {
    const auto line = co_await reader_.read_line();
    co_return std::stoi(line.value());
  }
  bool ends_within(duration limit) {
    return !!wait(attempt(timeout(limit, reader_.read_to_end())));
  }

 private:
  scratch_directory scratch_;
  file fifo_;
  buffered_reader reader_{fifo_};
};

TEST_CASE("a cancelled run_process leaves no descendant, however it was started") {
  in_a_fiber([] {
    witness bystander;
    auto other = subprocess::start(bystander.command(R"("$@"; true)"));
    wait(bystander.started());
    for (const std::string script : {
             R"("$@"; true)",
             R"("$@" &)",                                       // its parent has gone
             R"((env -i setsid "$@" >&- 2>&- &); sleep 1000)",  // a daemon
             R"(prlimit --locks=unlimited "$@"; true)",         // it does not bear the mark
         }) {
      witness descendant;
      wait(when_any(run_process(descendant.command(script)), descendant.started()));
      const bool ended = descendant.ends_within(20s);
      CHECK_MESSAGE(ended, script);
    }
    CHECK(!bystander.ends_within(10ms));
    other = subprocess();
    CHECK(bystander.ends_within(20s));
  });
}

TEST_CASE("descendants are killed also at the limit on descriptors") {
  in_a_fiber([] {
    witness descendant;
    auto child = subprocess::start(descendant.command(R"("$@"; true)"));
    wait(descendant.started());
    {
      const int lowest_free = dup(STDIN_FILENO);
      close(lowest_free);
      const test::lowered_limit none_left(RLIMIT_NOFILE, lowest_free);
      child.kill();
    }
    CHECK(descendant.ends_within(20s));
  });
}

TEST_CASE("what a child leaves running when it ends by itself goes on") {
  in_a_fiber([] {
    for (const bool waited : {true, false}) {
      witness daemon;
      const words command = daemon.command(R"("$@" >/dev/null 2>&1 &)");
      if (waited)
        CHECK(wait(run_process(command)).status.success());
      else
        wait(subprocess::start(command).exited());
      const pid_t id = wait(daemon.started());
      CHECK(!daemon.ends_within(10ms));
      kill(id, SIGKILL);
    }
  });
}

TEST_CASE("a child can prompt on the terminal, and Ctrl-C there reaches it") {
  const test::child_outcome outcome = test::in_child_process([] {
    const int master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (setsid() < 0 || unlockpt(master) != 0 || ioctl(master, TIOCSCTTY, 0) != 0) _exit(1);
    const signal_set survive{SIGINT};
    file terminal = file::duplicate(master);
    const file keeps_it_up = wait(file::open("/dev/tty"));
    const auto answer = [&]() -> task<> {
      buffered_reader screen(terminal);
      co_await terminal.write_all("secret\n");
      co_await screen.read_until("got secret");
      co_await terminal.write_all("\x03");
    };
    const words command{"sh", "-c", "exec sed 's/^/got /' </dev/tty >/dev/tty"};
    const auto both = wait(when_all(run_process(command), answer()));
    _exit(std::get<0>(both).status.signal == SIGINT ? 0 : 2);
  });
  CHECK(outcome.exit_code == 0);
}

TEST_CASE("a child that dies with its parent outlives the thread that started it") {
  subprocess child;
  pid_t starter = 0;
  const auto echoes = [&] {
    return wait(attempt(child.input.write_all("x\n"))) &&
           wait(buffered_reader(child.output).read_line()) == "x";
  };
  std::thread([&] {
    starter = gettid();
    child = subprocess::start({"setpriv", "--pdeathsig", "KILL", "cat"},
                              {.input = stdio::pipe, .output = stdio::pipe});
    CHECK(echoes());
  }).join();
  test::spin_until([&] { return tgkill(getpid(), starter, 0) != 0; });
  CHECK(echoes());

  // These have one parent, which stays for as long as either does.
  subprocess sibling;
  run([&]() -> task<> {
    starter = gettid();
    for (subprocess* each : {&sibling, &child})
      *each = subprocess::start({"setpriv", "--pdeathsig", "KILL", "cat"},
                                {.input = stdio::pipe, .output = stdio::pipe});
    co_await child.input.write_all("x\n");
    co_await buffered_reader(child.output).read_line();
  });
  sibling = {};
  test::spin_until([&] { return tgkill(getpid(), starter, 0) != 0; });
  CHECK(echoes());
}

TEST_CASE("a child inherits what a pinned G has done to its thread") {
  const auto pin_and_start = []() -> task<process_result> {
    const std::vector<std::string> command{"cat", "/proc/self/timerslack_ns"};
    const subprocess earlier = subprocess::start({"true"});
    const auto pinned = pin_thread();
    prctl(PR_SET_TIMERSLACK, 12345);
    co_return co_await run_process(command);
  };
  CHECK(run(pin_and_start).output == "12345\n");
}

TEST_CASE("a program is searched for in PATH, and never given to a shell") {
  const scratch_directory denied;
  const scratch_directory allowed;
  for (const std::string& path : {denied / "both", denied / "one", allowed / "both"})
    append_to(path, "#!/bin/sh\nexit 7\n");
  append_to(allowed / "text", "exit 0\n");
  for (const char* name : {"both", "text"}) chmod((allowed / name).c_str(), 0700);

  const test::child_outcome outcome = test::in_child_process([&] {
    const std::string folders = "/absent:" + denied.path() + ":" + allowed.path();
    const test::environment_variable path("PATH", folders.c_str());
    for (const char* name : {"one", "text", "none", ""})
      std::fprintf(stderr, "%s\n", test::message_of(wait(attempt(run_process({name})))).c_str());
    _exit(wait(run_process({"both"})).status.code.value_or(0));
  });
  CHECK(outcome.exit_code == 7);
  CHECK(outcome.says("\"one\": Permission denied"));
  CHECK(outcome.says("\"text\": Exec format error"));
  CHECK(outcome.says("\"none\": No such file"));
  CHECK(outcome.says("\"\": No such file"));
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
  const std::string before = test::open_descriptors();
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
