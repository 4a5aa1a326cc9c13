#include <weft/sched/executor/internal/exit_guard.h>

#include <utility>

#include <weft/sched/executor/internal/error_sink.h>
#include <weft/sched/executor/internal/scheduler.h>

namespace weft::detail {
namespace {

constinit thread_local exit_guard* innermost_guard = nullptr;
// exit() unwinds no stack, so these stay alive.
constinit thread_local exit_guard* guards_at_exit = nullptr;

}  // namespace

struct exit_guard::sentinel {
  ~sentinel() {
    guards_at_exit = std::exchange(innermost_guard, nullptr);
    // run() will never throw what nobody observed.
    for (const exit_guard* each = guards_at_exit; each != nullptr; each = each->outer_)
      if (!each->home_.forked()) each->home_.errors()->close();
    machine::here = nullptr;
    my_thread().running = nullptr;
  }
};

exit_guard::exit_guard(scheduler& home) noexcept
    : home_(home), outer_(std::exchange(innermost_guard, this)) {
  static thread_local const sentinel until_exit;
}

exit_guard::~exit_guard() { innermost_guard = outer_; }

bool exit_guard::is_exiting() noexcept { return guards_at_exit != nullptr; }

bool exit_guard::leaves_running(const scheduler& home) noexcept {
  return is_exiting() && !home.made_during_exit();
}

}  // namespace weft::detail
