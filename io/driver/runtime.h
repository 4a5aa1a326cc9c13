// run(main, options): runs `main` as the first G of a new runtime, and returns its result.
// runtime: the long-lived form, for a program whose own threads start Gs.
//
//   int main() { return weft::run([]() -> weft::task<int> { co_return 0; }); }
//
// When `main` ends, run() cancels the Gs that are left and waits for them, so every destructor has
// run when it returns.
//
// Errors: it throws main's exception. An error in a G that nobody can observe cancels every G and
// is thrown too; if there are several, later_errors() has the rest. An option or an environment
// variable (WEFT_PROCS, WEFT_IO) that makes no sense throws std::invalid_argument naming it.
// Misuse: run() inside a runtime throws std::logic_error, as does any use of a runtime in a child
// of fork(). There its destructor does nothing.
// Exit: any G or blocking call may call exit(). No G is cancelled or unwound: the runtime's
// destructor and shutdown() then do nothing, and other Gs run on until the process has ended.
// Cancellation: shutdown, and an error that nobody can observe, cancel every G.
// Threads: run() blocks its caller. Several runtimes may live in a process.
// Lifetimes: the runtime owns `main` and the callables of its Gs. What a detached G borrows must
// outlive the runtime, which main's own locals do not.
#pragma once

#include <memory>
#include <source_location>
#include <string>
#include <string_view>
#include <utility>

#include <weft/core/internal/misuse.h>
#include <weft/sched/diagnostics.h>
#include <weft/sched/executor/internal/run_main.h>
#include <weft/sched/executor/options.h>
#include <weft/sched/fiber/internal/fiber.h>
#include <weft/sched/stats.h>

namespace weft {

namespace detail {
class host_loop;
void refuse_inside_runtime(const char* caller);
}  // namespace detail

// `main` is a callable that returns a task, or a task.
template <detail::startable Main>
decltype(auto) run(Main&& main, options settings = {},
                   std::source_location from = std::source_location::current());
auto run(...)
    WEFT_MISUSE("run takes a task as an rvalue, or a callable with no parameters: write run(f(x))");

// Any thread may call its members.
class runtime {
  detail::scheduler_pointer scheduler_;
  detail::placement detached_{scheduler_.get()};

 public:
  explicit runtime(options settings = {});
  runtime(const runtime&) = delete;
  runtime& operator=(const runtime&) = delete;
  // As shutdown(), but an error goes to options::on_error. Not from one of its own Gs.
  ~runtime();

  // As weft::go. After shutdown() it throws std::logic_error.
  const detail::spawner<detail::task_kind> go{detached_};
  const detail::spawner<detail::fiber_kind> go_fiber{detached_};

  // Runs `main` as a G and blocks until it ends; other Gs go on. Also throws an error that nobody
  // could observe, after which the runtime stays cancelled.
  template <detail::startable Main>
  decltype(auto) run(Main&& main, std::source_location from = std::source_location::current()) {
    return run_then(std::forward<Main>(main), from, detail::afterwards::keep_running);
  }
  auto run(...) WEFT_MISUSE(
      "run takes a task as an rvalue, or a callable with no parameters: write run(f(x))");

  // Cancels every G and waits for them. Throws an error that nobody could observe. May be repeated.
  // From one of its own Gs or blocking calls it throws std::logic_error.
  void shutdown();

  // See <weft/sched/stats.h>.
  [[nodiscard]] statistics stats() const;
  [[nodiscard]] unsigned procs() const;
  unsigned set_procs(unsigned count);
  [[nodiscard]] std::string_view poller_name() const;

  // See <weft/sched/diagnostics.h>.
  [[nodiscard]] std::string dump() const { return detail::dump(*scheduler_); }
  void dump_on_signal(int signal) { detail::dump_on_signal(*scheduler_, signal); }
  void start_trace(trace_options settings = {}) { detail::start_trace(*scheduler_, settings); }
  std::string stop_trace() { return detail::stop_trace(*scheduler_); }

  // For another event loop to drive a single_thread runtime, from one thread: whenever the
  // descriptor is readable, call run_ready(). That runs Gs for a bounded turn and never waits, and
  // throws an error that nobody could observe.
  [[nodiscard]] int descriptor();
  void run_ready();

 private:
  template <detail::startable Main>
  friend decltype(auto) run(Main&& main, options settings, std::source_location from);

  template <detail::startable Main>
  decltype(auto) run_then(Main&& main, std::source_location from, detail::afterwards then) {
    before_run();
    return detail::run_main(*scheduler_, detail::task_kind::make(std::forward<Main>(main)), from,
                            then);
  }
  void before_run();
  detail::host_loop& host();

  std::unique_ptr<detail::host_loop> host_;
};

template <detail::startable Main>
decltype(auto) run(Main&& main, options settings, std::source_location from) {
  detail::refuse_inside_runtime("run");
  return runtime(std::move(settings))
      .run_then(std::forward<Main>(main), from, detail::afterwards::shut_down);
}

}  // namespace weft
