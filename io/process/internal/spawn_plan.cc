// Between vfork and exec the child runs in this process's memory, beside its other threads. So all
// is prepared beforehand, and the child makes only system calls.
#include <weft/io/process/internal/spawn_plan.h>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <stdexcept>
#include <string_view>

#include <weft/io/driver/internal/io_system.h>
#include <weft/io/driver/internal/settings_text.h>
#include <weft/sched/internal/signals.h>

namespace weft::detail {
namespace {

endpoint_owner own_pipe_end(int descriptor, std::string label) {
  return endpoint_owner(
      endpoint_ref(kernel_system(), handle{descriptor}, std::move(label), medium::pipe));
}

std::vector<char*> pointers_to(const std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (const std::string& text : texts) {
    if (text.find('\0') != std::string::npos)
      throw std::invalid_argument("weft::subprocess: an argument or a variable holds a NUL");
    pointers.push_back(const_cast<char*>(text.c_str()));
  }
  pointers.push_back(nullptr);
  return pointers;
}

// execvp would search too, but it gives a file that is no program to a shell.
std::vector<std::string> paths_to_try(const std::string& name) {
  if (name.empty() || name.find('/') != std::string::npos) return {name};
  std::string_view folders = read_variable("PATH");
  if (folders.empty()) folders = "/bin:/usr/bin";
  std::vector<std::string> paths;
  for (std::size_t start = 0; start <= folders.size();) {
    const std::string_view folder = folders.substr(start, folders.find(':', start) - start);
    paths.push_back(fmt::format("{}/{}", folder.empty() ? "." : folder, name));
    start += folder.size() + 1;
  }
  return paths;
}

// No handler of this process may run in the child, so signals are unblocked last.
void reset_signals() noexcept {
  for (int number = 1; number <= last_signal; ++number) {
    struct sigaction action{};
    if (sigaction(number, nullptr, &action) != 0 || action.sa_handler == SIG_DFL) continue;
    // nohup is meant for the whole job.
    if (number == SIGHUP && action.sa_handler == SIG_IGN) continue;
    action = {};
    sigaction(number, &action, nullptr);
  }
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
}

// If this process lacks a standard stream, a new descriptor may have a number that the child is
// about to set. This gives it one above those, or -1 with errno set.
int above_standard(int descriptor) noexcept {
  if (descriptor < 0 || descriptor > STDERR_FILENO) return descriptor;
  const int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(descriptor);
  return moved;
}

// Gives 0 or an errno.
int open_blocking_pipe(std::array<int, 2>& ends) noexcept {
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return errno;
  ends = {above_standard(ends[0]), above_standard(ends[1])};
  if (ends[0] >= 0 && ends[1] >= 0) return 0;
  close(std::max(ends[0], ends[1]));
  return EMFILE;
}

}  // namespace

spawn_plan::spawn_plan(const std::vector<std::string>& arguments, const process_options& settings)
    : settings(settings),
      program(path_label(arguments[0])),
      label_(settings.directory.empty() ? program
                                        : program + " in " + path_label(settings.directory)),
      candidates_(paths_to_try(arguments[0])),
      arguments_(pointers_to(arguments)) {
  if (settings.environment) variables_ = pointers_to(*settings.environment);
}

void spawn_plan::fail(int error) const { io_failure("start", label_, -error).raise(); }

endpoint_owner spawn_plan::connect(int number, stdio how) {
  if (how == stdio::inherit) return {};
  if (how == stdio::merge) {
    sources_[number] = STDOUT_FILENO;
    return {};
  }
  if (how == stdio::null) {
    sources_[number] = above_standard(open("/dev/null", O_RDWR | O_CLOEXEC));
    if (sources_[number] < 0) fail(errno);
    childs_ends_[number] = own_pipe_end(sources_[number], "");
    return {};
  }
  std::array<int, 2> ends{};
  if (const int error = open_blocking_pipe(ends); error != 0) fail(error);
  if (number == STDIN_FILENO) std::swap(ends[0], ends[1]);
  fcntl(ends[0], F_SETFL, O_NONBLOCK);
  sources_[number] = ends[1];
  childs_ends_[number] = own_pipe_end(ends[1], "");
  constexpr std::array names{"input", "output", "errors"};
  return own_pipe_end(ends[0], fmt::format("the {} of {}", names[number], label_));
}

// In the child. It returns only with an errno.
int spawn_plan::execute(const tree_mark& mark) const noexcept {
  mark.apply();
  if (settings.own_group && setpgid(0, 0) != 0) return errno;
  for (int number = STDIN_FILENO; number <= STDERR_FILENO; ++number)
    if (sources_[number] >= 0 && dup2(sources_[number], number) < 0) return errno;
  if (!settings.directory.empty() && chdir(settings.directory.c_str()) != 0) return errno;
  reset_signals();
  int error = ENOENT;
  for (const std::string& path : candidates_) {
    execve(path.c_str(), arguments_.data(), settings.environment ? variables_.data() : environ);
    const bool is_absent = errno == ENOENT || errno == ENOTDIR || errno == ESTALE ||
                           errno == ENODEV || errno == ETIMEDOUT;
    if (!is_absent && errno != EACCES) return errno;
    if (error != EACCES) error = errno;
  }
  return error;
}

pid_t spawn_plan::spawn(const tree_mark& mark) const noexcept {
  // The error comes through a pipe, since sanitizers and emulators make a plain fork of vfork.
  std::array<int, 2> report{};
  if (const int error = open_blocking_pipe(report); error != 0) return -error;
  const all_signals_blocked meanwhile;
  // NOLINTBEGIN(*.insecureAPI.vfork,*.Vfork,bugprone-unsafe-functions)
  const pid_t id = vfork();
  if (id == 0) {
    const int failed = execute(mark);
    _exit(write(report[1], &failed, sizeof failed) < 0 ? 126 : 127);
  }
  // NOLINTEND(*.insecureAPI.vfork,*.Vfork,bugprone-unsafe-functions)
  int error = id < 0 ? errno : 0;
  close(report[1]);
  if (id > 0 && read(report[0], &error, sizeof error) > 0) waitpid(id, nullptr, 0);
  close(report[0]);
  return error != 0 ? -error : id;
}

}  // namespace weft::detail
