#include <weft/sched/executor/internal/hooks.h>

#include <weft/sched/executor/internal/scheduler.h>

namespace weft::detail {

hooks& hooks::of(scheduler& home, std::unique_ptr<hooks> (*make)(scheduler&)) {
  home.check_process();
  if (home.hooks() == nullptr) home.offer_hooks(make(home));
  return *home.hooks();
}

scheduler& hooks::current_runtime(const char* caller) { return scheduler::current(caller); }

statistics hooks::stats() const { return home_.stats(); }

void hooks::cancel_all() noexcept { home_.cancel_all(); }

time_point hooks::now() const noexcept { return home_.backend().now(); }

unsigned hooks::procs() const noexcept { return home_.procs(); }

bool hooks::forked() const noexcept { return home_.forked(); }

bool hooks::is_only_thread() const noexcept {
  return home_.settings().single_thread && scheduler::find_current() == &home_;
}

void hooks::intercept(int change) noexcept { home_.intercept(change); }

std::vector<hooks::thread_view> hooks::threads() const {
  std::vector<thread_view> found;
  for (const machine* each = home_.machines(); each != nullptr; each = each->older)
    if (routine* const running = each->running())
      found.push_back({each->place().thread, running, each->origin(), each->has_processor()});
  return found;
}

std::vector<cancel_node*> hooks::roots() const {
  std::vector<cancel_node*> found;
  for (const auto& each : home_.processors()) found.push_back(&each->root);
  return found;
}

void hooks::for_each_queued(const std::function<void(routine&)>& visit) const {
  for (const auto& each : home_.processors()) each->queues.for_each(visit);
  home_.global().for_each([&](routine& entry) { for_each_in(entry, visit); });
  if (throttle* const limit = home_.driver().throttle()) limit->for_each(visit);
}

void hooks::for_each_in(routine& entry, const std::function<void(routine&)>& visit) {
  local_queues::for_each_in(entry, visit);
}

void hooks::take_queued(std::vector<routine*>& into) noexcept {
  local_queues& queues = home_.processors()[0]->queues;
  while (routine* const each = queues.pop_in_slice()) into.push_back(each);
  while (routine* const each = queues.pop_expired()) into.push_back(each);
  do {
    while (routine* const each = queues.pop_oldest()) into.push_back(each);
  } while (queues.refill(local_queues::capacity / 2, 1) != 0);
}

void hooks::put_back(routine& entry) noexcept { home_.processors()[0]->queues.push(entry); }

void hooks::request_poll() noexcept { home_.processors()[0]->poll_requested = true; }

void hooks::end_drive() noexcept { home_.machines()->leave_loop(); }

void hooks::seed_select(std::uint64_t seed) noexcept { home_.machines()->select_draws = seed; }

}  // namespace weft::detail
