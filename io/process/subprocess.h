// subprocess: a child process, started from a list of arguments. No shell reads them.
//
//   std::vector<std::string> command{"sort", "-u"};
//   auto done = co_await weft::run_process(command, {.input = words});
//   if (done.status.success()) use(done.output);
//
// The first argument is the program, which is searched for in this process's PATH unless it holds
// a slash. The child starts with no signal blocked or ignored, except that SIGHUP stays ignored, as
// under nohup. It shares this process's group and terminal, so Ctrl-C reaches it and it can prompt.
// It does not depend on the thread that started it. It needs Linux 5.4.
//
// No child is left behind: cancelling wait(), or destroying the subprocess while the child runs,
// kills it and its descendants with SIGKILL, and reaps it. What a child leaves running when it ends
// by itself goes on.
//
// Errors: std::system_error, naming the program, if it cannot be started. An empty list, or a NUL
// in any text, throws std::invalid_argument. A child that fails is no error: see its exit_status.
// If the program reaps the child itself, the status is lost: wait() fails with ECHILD, or start()
// does if the child has gone by then. kill() then hits no process that has taken its id.
// Cancellation: see wait(), exited() and run_process().
// Threads: any G or thread may call kill(), exited() and wait(), also several at once.
// Lifetimes: the pipes may be moved out and outlive it. So may a wait() that has been made.
#pragma once

#include <csignal>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <weft/core/task/task.h>
#include <weft/io/stream/pipe.h>

namespace weft {

// One of the two is set.
struct exit_status {
  [[nodiscard]] bool success() const noexcept { return code == 0; }
  // "exit code 1", or "signal 9".
  [[nodiscard]] std::string to_string() const;

  std::optional<int> code;
  std::optional<int> signal;
};

enum class stdio : std::uint8_t {
  inherit,
  pipe,
  null,
  merge,  // for `error` alone: wherever `output` goes
};

struct process_options {
  stdio input = stdio::inherit;
  stdio output = stdio::inherit;
  stdio error = stdio::inherit;
  // Where it runs. By default, where this process does.
  std::string directory;
  // Its whole environment, as "NAME=value". By default, this process's.
  std::optional<std::vector<std::string>> environment;
  // Gives it a process group, to all of which kill() sends any signal. It then gets no signal
  // from the terminal, and cannot read it.
  bool own_group = false;
};

namespace detail {
class child_process;
}

class subprocess {
 public:
  // Like one that was moved from: using it throws std::logic_error.
  subprocess() = default;
  subprocess(subprocess&&) noexcept = default;
  subprocess& operator=(subprocess&& other) noexcept;
  // Blocks for as long as a child that is still running takes to die.
  ~subprocess();

  static subprocess start(const std::vector<std::string>& arguments,
                          const process_options& settings = {});

  // May be repeated. Read the child's pipes meanwhile, or it may wait for that for ever.
  // Cancellation, also by timeout(): the child is killed and reaped first.
  task<exit_status> wait();

  // Ends when the child has, and does nothing to it if it is cancelled. select() takes it.
  ready_operation exited();

  // SIGKILL also goes to its descendants. Does nothing once wait() has reaped the child.
  void kill(int signal = SIGKILL);

  [[nodiscard]] int id() const;

  // Each is empty unless its option is stdio::pipe.
  pipe_writer input;
  pipe_reader output;
  pipe_reader error;

 private:
  [[nodiscard]] const std::shared_ptr<detail::child_process>& checked() const;

  std::shared_ptr<detail::child_process> child_;
};

struct run_process_options {
  // The child reads this, and then the end. It need not read all.
  std::string input;
  // The most that is kept of its output, and of its errors. More is io_errc::too_long.
  std::size_t limit = std::size_t{64} << 20U;
  // As in process_options.
  std::string directory;
  std::optional<std::vector<std::string>> environment;
  bool own_group = false;
};

struct process_result {
  exit_status status;
  std::string output;
  std::string error;
};

// Runs a child to its end, and collects what it writes. If this fails or is cancelled, the child
// and its descendants are killed first.
task<process_result> run_process(std::vector<std::string> arguments,
                                 run_process_options settings = {});

}  // namespace weft
