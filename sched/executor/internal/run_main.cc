#include <weft/sched/executor/internal/run_main.h>

#include <weft/sched/executor/internal/error_sink.h>
#include <weft/sched/executor/internal/exit_guard.h>
#include <weft/sched/executor/internal/scheduler.h>

namespace weft::detail {
namespace {

class main_watcher final : public supervisor {
 public:
  explicit main_watcher(scheduler& home) : home_(home) { home_.driver().take_turn(); }
  main_watcher(const main_watcher&) = delete;
  main_watcher& operator=(const main_watcher&) = delete;
  ~main_watcher() { home_.driver().end_turn(); }

  void child_started() noexcept override {}

  // What went wrong elsewhere came first, and is probably the cause.
  void child_failed(const failure& error) noexcept override {
    failure_ = home_.errors()->take();
    failure_.merge(error);
  }

  void child_ended() noexcept override { home_.driver().release(ended_); }

  failure wait() noexcept {
    home_.driver().wait(ended_);
    return std::move(failure_);
  }

 private:
  scheduler& home_;
  parker ended_;
  failure failure_;
};

}  // namespace

void scheduler_deleter::operator()(scheduler* ended) const noexcept {
  if (!ended->forked() && !exit_guard::leaves_running(*ended)) delete ended;
}

failure run_to_end(scheduler& home, spawned& main, std::source_location from, afterwards then) {
  std::unique_ptr<spawned> until_launched(&main);
  home.check_process();
  if (const failure earlier = home.errors()->take()) earlier.raise();
  main_watcher watcher(home);
  until_launched.release()->launch({&home, nullptr, &watcher}, from);

  failure why = watcher.wait();
  if (then == afterwards::shut_down || (then == afterwards::shut_down_if_used && !home.is_fresh()))
    home.shutdown();
  why.merge(home.errors()->take());
  return why;
}

}  // namespace weft::detail
