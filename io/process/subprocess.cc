#include <weft/io/process/subprocess.h>

#include <fmt/format.h>
#include <unistd.h>

#include <stdexcept>

#include <weft/core/task/attempt.h>
#include <weft/io/process/internal/child_process.h>
#include <weft/io/process/internal/spawn_plan.h>
#include <weft/io/stream/buffered_reader.h>
#include <weft/sched/cancel/finally.h>
#include <weft/sched/executor/when_all.h>

namespace weft {

namespace {

using detail::child_process;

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
  detail::spawn_plan plan(arguments, settings);
  subprocess made;
  made.input = pipe_writer(plan.connect(STDIN_FILENO, settings.input));
  made.output = pipe_reader(plan.connect(STDOUT_FILENO, settings.output));
  made.error = pipe_reader(plan.connect(STDERR_FILENO, settings.error));
  made.child_ = std::make_shared<child_process>(plan);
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
  if (child_ != nullptr) child_process::dispose(child_);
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

int subprocess::id() const { return checked()->id(); }

task<process_result> run_process(std::vector<std::string> arguments, run_process_options settings) {
  subprocess child = subprocess::start(arguments, {.input = stdio::pipe,
                                                   .output = stdio::pipe,
                                                   .error = stdio::pipe,
                                                   .directory = std::move(settings.directory),
                                                   .environment = std::move(settings.environment),
                                                   .own_group = settings.own_group});
  // It is reaped last, so that its descendants can be killed for as long as anyone holds the pipes.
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
