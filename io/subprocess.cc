#include <weft/io/subprocess.h>

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <stdexcept>

#include <weft/core/attempt.h>
#include <weft/io/buffered_reader.h>
#include <weft/io/internal/child_process.h>
#include <weft/io/internal/io_system.h>
#include <weft/sched/finally.h>
#include <weft/sched/when_all.h>

namespace weft {

namespace {

using detail::child_process;

detail::endpoint_owner own(int descriptor, std::string label) {
  return detail::endpoint_owner(detail::endpoint_ref(
      detail::kernel_system(), detail::handle{descriptor}, std::move(label), detail::medium::pipe));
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

// What posix_spawn is to do in the child before it runs the program.
class launch {
 public:
  launch(std::string label, const process_options& settings) : label_(std::move(label)) {
    if (!settings.directory.empty()) label_ += " in " + detail::path_label(settings.directory);
    posix_spawn_file_actions_init(&actions_);
    posix_spawnattr_init(&attributes_);
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes_, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes_, &signals);
    posix_spawnattr_setflags(&attributes_, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                               (settings.own_group ? POSIX_SPAWN_SETPGROUP : 0));
  }
  launch(const launch&) = delete;
  launch& operator=(const launch&) = delete;
  ~launch() {
    posix_spawnattr_destroy(&attributes_);
    posix_spawn_file_actions_destroy(&actions_);
  }

  // Gives our end, if there is one.
  detail::endpoint_owner connect(int number, stdio how) {
    if (how == stdio::null)
      check(posix_spawn_file_actions_addopen(&actions_, number, "/dev/null", O_RDWR, 0));
    if (how == stdio::merge)
      check(posix_spawn_file_actions_adddup2(&actions_, STDOUT_FILENO, number));
    if (how != stdio::pipe) return {};

    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) check(errno);
    if (number == STDIN_FILENO) std::swap(ends[0], ends[1]);
    constexpr std::array names{"input", "output", "errors"};
    detail::endpoint_owner ours = own(ends[0], fmt::format("the {} of {}", names[number], label_));
    const detail::endpoint_owner first_made = own(ends[1], "");
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    // If this process lacks a standard stream, the pipe may have a number that is about to be set.
    const int theirs = fcntl(ends[1], F_DUPFD_CLOEXEC, 3);
    if (theirs < 0) check(errno);
    childs_ends_[number] = own(theirs, "");
    check(posix_spawn_file_actions_adddup2(&actions_, theirs, number));
    return ours;
  }

  pid_t spawn(const std::vector<std::string>& arguments, const process_options& settings) {
    if (!settings.directory.empty())
      check(posix_spawn_file_actions_addchdir_np(&actions_, settings.directory.c_str()));
    const std::vector<char*> words = pointers_to(arguments);
    std::vector<char*> variables;
    if (settings.environment) variables = pointers_to(*settings.environment);
    pid_t id = 0;
    check(posix_spawnp(&id, words[0], &actions_, &attributes_, words.data(),
                       settings.environment ? variables.data() : environ));
    return id;
  }

  void check(int error) const {
    if (error != 0) detail::io_failure("start", label_, -error).raise();
  }

 private:
  std::string label_;
  posix_spawn_file_actions_t actions_{};
  posix_spawnattr_t attributes_{};
  std::array<detail::endpoint_owner, 3> childs_ends_;
};

task<> kill_and_reap(std::shared_ptr<child_process> child) {
  // One that has changed its user cannot be killed, and might never end.
  if (child->send(SIGKILL) != 0) co_return;
  co_await ready_operation::to_read(child->pidfd());
  child->reap();
}

task<exit_status> await_status(std::shared_ptr<child_process> child) {
  co_await ready_operation::to_read(child->pidfd());
  if (const std::optional<exit_status> status = child->reap()) co_return *status;
  co_return detail::failing{child->reaped_by_another()};
}

task<> feed(pipe_writer& to, const std::string& bytes) {
  const result<> written = co_await attempt(to.write_all(bytes));
  if (written.error() != std::errc::broken_pipe) written.value();
  to.close();
}

task<std::string> collect_from(pipe_reader& from, std::size_t limit, const std::string& program) {
  const reader_options settings{.limit = limit};
  buffered_reader reader(from, settings);
  result<std::string> all = co_await attempt(reader.read_to_end());
  if (all.error() == io_errc::too_long)
    throw std::system_error(io_errc::too_long,
                            fmt::format("{} wrote more than the limit of {} bytes",
                                        detail::path_label(program), limit));
  co_return std::move(all).value();
}

}  // namespace

std::string exit_status::to_string() const {
  return code ? fmt::format("exit code {}", *code) : fmt::format("signal {}", signal.value_or(0));
}

subprocess subprocess::start(const std::vector<std::string>& arguments,
                             const process_options& settings) {
  if (arguments.empty()) throw std::invalid_argument("weft::subprocess: no program is named");
  if (settings.input == stdio::merge || settings.output == stdio::merge)
    throw std::invalid_argument("weft::subprocess: only `error` can be stdio::merge");
  std::string label = detail::path_label(arguments[0]);
  launch plan(label, settings);
  subprocess made;
  made.input = pipe_writer(plan.connect(STDIN_FILENO, settings.input));
  made.output = pipe_reader(plan.connect(STDOUT_FILENO, settings.output));
  made.error = pipe_reader(plan.connect(STDERR_FILENO, settings.error));
  const pid_t id = plan.spawn(arguments, settings);
  made.child_ = std::make_shared<child_process>(id, std::move(label), settings.own_group);
  return made;
}

subprocess& subprocess::operator=(subprocess&& other) noexcept {
  subprocess replaced(std::move(other));
  std::swap(child_, replaced.child_);
  std::swap(input, replaced.input);
  std::swap(output, replaced.output);
  std::swap(error, replaced.error);
  return *this;
}

subprocess::~subprocess() {
  if (child_ != nullptr && child_->parent == getpid() && child_->send(SIGKILL) == 0) child_->reap();
}

const std::shared_ptr<child_process>& subprocess::checked() const {
  if (child_ == nullptr) detail::throw_misuse("weft: the subprocess is empty, or was moved from");
  return child_;
}

task<exit_status> subprocess::wait() {
  return finally(await_status(checked()), kill_and_reap(child_));
}

ready_operation subprocess::exited() { return ready_operation::to_read(checked()->pidfd()); }

void subprocess::kill(int signal) {
  if (const int error = checked()->send(signal); error != 0)
    detail::io_failure(fmt::format("send signal {} to", signal), child_->label, -error).raise();
}

int subprocess::id() const { return checked()->id; }

task<process_result> run_process(std::vector<std::string> arguments, run_process_options settings) {
  subprocess child = subprocess::start(arguments, {.input = stdio::pipe,
                                                   .output = stdio::pipe,
                                                   .error = stdio::pipe,
                                                   .directory = std::move(settings.directory),
                                                   .environment = std::move(settings.environment),
                                                   .own_group = settings.own_group});
  // It is reaped last, so that its group can be killed for as long as anyone holds the pipes.
  const auto talk = [&]() -> task<process_result> {
    auto all = co_await when_all(feed(child.input, settings.input),
                                 collect_from(child.output, settings.limit, arguments[0]),
                                 collect_from(child.error, settings.limit, arguments[0]));
    const exit_status status = co_await child.wait();
    co_return process_result{status, std::move(std::get<1>(all)), std::move(std::get<2>(all))};
  };
  const auto clean_up = [&] {
    child.kill();
    return child.wait();
  };
  co_return co_await finally(talk, clean_up);
}

}  // namespace weft
