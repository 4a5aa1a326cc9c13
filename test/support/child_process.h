// Runs code that is meant to crash, or that changes the whole process, in a forked copy.
#pragma once

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <concepts>
#include <csignal>
#include <string>
#include <system_error>

namespace weft::test {

struct child_outcome {
  int exit_code = -1;  // if it exited
  int signal = 0;      // if it was killed
  std::string errors;  // what it wrote to stderr

  [[nodiscard]] bool says(const std::string& text) const {
    return errors.find(text) != std::string::npos;
  }
};

// The caller must have no other threads. If `body` returns, the child exits with 0.
child_outcome in_child_process(std::invocable auto body) {
  std::array<int, 2> ends{};
  const pid_t child = pipe(ends.data()) == 0 ? fork() : -1;
  if (child < 0) throw std::system_error(errno, std::system_category(), "fork");
  if (child == 0) {
    dup2(ends[1], STDERR_FILENO);
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    // doctest would report these as a failure of its own.
    std::signal(SIGABRT, SIG_DFL);
    std::signal(SIGSEGV, SIG_DFL);
    [&]() noexcept { body(); }();
    _exit(0);
  }
  close(ends[1]);
  child_outcome outcome;
  std::array<char, 4096> buffer{};
  for (ssize_t got = 0; (got = read(ends[0], buffer.data(), buffer.size())) > 0;)
    outcome.errors.append(buffer.data(), static_cast<std::size_t>(got));
  close(ends[0]);
  int status = 0;
  waitpid(child, &status, 0);
  if (WIFEXITED(status)) outcome.exit_code = WEXITSTATUS(status);
  if (WIFSIGNALED(status)) outcome.signal = WTERMSIG(status);
  return outcome;
}

}  // namespace weft::test
