#include <weft/sched/executor/internal/scheduler.h>

#include <fmt/format.h>

#include <stdexcept>
#include <tuple>
#include <utility>

#include <weft/sched/executor/internal/error_sink.h>
#include <weft/sched/executor/internal/hooks.h>
#include <weft/sched/executor/internal/inline_driver.h>
#include <weft/sched/sync/internal/backoff.h>

namespace weft::detail {
namespace {

void check_procs(unsigned count, const options& settings) {
  if (count == 0 || count > most_procs)
    throw std::invalid_argument(
        fmt::format("weft: procs is {}, but must be from 1 to {}", count, most_procs));
  if (settings.single_thread && count != 1)
    throw std::invalid_argument(fmt::format("weft: procs is {}, but single_thread is set", count));
  if (count > settings.max_threads)
    throw std::invalid_argument(
        fmt::format("weft: procs is {}, but max_threads is {}", count, settings.max_threads));
}

options checked(options settings) {
  check_procs(settings.procs, settings);
  if (settings.stall_limit.count() <= 0)
    throw std::invalid_argument("weft: stall_limit must be positive");
  if (settings.thread_idle_time.count() <= 0)
    throw std::invalid_argument("weft: thread_idle_time must be positive");
  return settings;
}

}  // namespace

scheduler::scheduler(options settings, std::unique_ptr<detail::backend> io)
    : settings_(checked(std::move(settings))),
      backend_(std::move(io)),
      can_fence_threads_(settings_.single_thread || can_fence_all_threads()),
      errors_(std::make_shared<error_sink>(*this)),
      procs_(settings_.procs),
      processors_(settings_.single_thread ? 1 : most_procs) {
  add_processors(procs());
  driver_ = settings_.single_thread ? std::make_unique<inline_driver>(*this)
                                    : make_threaded_driver(*this);
  driver_->begin();
}

scheduler::~scheduler() {
  shutdown();
  for (backoff waiting; visitors_.load() != 0;) waiting.pause();
  errors_->close();
  delete hooks();
}

scheduler::machine_list::~machine_list() {
  for (const machine* each = newest; each != nullptr;) delete std::exchange(each, each->older);
}

scheduler* scheduler::find_current() noexcept {
  WEFT_THIS_THREAD();
  return machine::here != nullptr ? &machine::here->home : nullptr;
}

scheduler& scheduler::current(const char* caller) {
  if (scheduler* const found = find_current()) return *found;
  if (current_strand() != nullptr) throw_misuse(forked_message);
  throw std::logic_error(fmt::format(
      "weft::{}: no runtime on this thread; call it inside weft::run, or use a weft::runtime",
      caller));
}

bool scheduler::encloses_caller() const noexcept {
  WEFT_THIS_THREAD();
  for (const machine* each = machine::here; each != nullptr; each = each->outer())
    if (&each->home == this) return true;
  return false;
}

void scheduler::check_process() const {
  if (forked()) throw_misuse(forked_message);
}

void scheduler::add_processors(unsigned count) {
  for (unsigned index = processor_count_; index < count; ++index) {
    auto added = std::make_unique<processor>(*this, index, global_, count > 1);
    added->use(backend_->make_poller());
    processors_[index] = std::move(added);
    idle_.add({index, idle_set::state::free});
    processor_count_.store(index + 1);
    if (is_stopping()) processors_[index]->root.cancel();
  }
}

unsigned scheduler::set_procs(unsigned count) {
  WEFT_THIS_THREAD();
  check_process();
  check_procs(count, settings_);
  const std::lock_guard only_one(resizer_);
  add_processors(count);
  const unsigned previous = procs_.exchange(count);
  driver_->resize(count);
  for (const auto& each : processors()) each->poll_requested = true;
  if (machine* const self = machine::here; self != nullptr && &self->home == this && count > 1)
    if (const processor_guard guard(*self); guard) self->share_processor();
  second_look();
  return previous;
}

machine& scheduler::add_machine() {
  auto* const added = new machine(*this);
  added->older = machines();
  do {
    added->index = added->older != nullptr ? added->older->index + 1 : 0;
  } while (!machines_.newest.compare_exchange_weak(added->older, added));
  return *added;
}

void scheduler::offer_hooks(std::unique_ptr<detail::hooks> made) noexcept {
  if (detail::hooks* none = nullptr; hooks_.compare_exchange_strong(none, made.get()))
    std::ignore = made.release();
}

bool scheduler::admit(routine& added) noexcept {
  std::uint64_t before = admitted_.load();
  do {
    if ((before & finished) != 0) return false;
  } while (!admitted_.compare_exchange_weak(before, before + 1));
  added.cancels.begin(before);
  inject_from_outside(added);
  return true;
}

void scheduler::cancel_all() noexcept {
  stopping_ = true;
  full_fence();
  for (const auto& each : processors()) each->root.cancel();
}

// A G is counted as spawned before it can be as finished. So if the finished, summed first, are as
// many as the spawned, there was a moment with no G, and then no G was left to start another.
bool scheduler::has_gs(std::uint64_t admitted) const noexcept {
  std::uint64_t alive = admitted & ~finished;
  for (const machine* each = machines(); each != nullptr; each = each->older)
    alive -= each->counted.finished.get();
  for (const machine* each = machines(); each != nullptr; each = each->older)
    alive += each->counted.spawned.get();
  return alive != 0;
}

// Each M comes by here before it sleeps, so the last one to do so sees every count.
bool scheduler::check_finished() noexcept {
  full_fence();
  if (!is_stopping()) return false;
  std::uint64_t admitted = admitted_.load();
  if ((admitted & finished) != 0) return true;
  if (has_gs(admitted) || !admitted_.compare_exchange_strong(admitted, admitted | finished))
    return (admitted & finished) != 0;
  for (const auto& each : processors()) each->io().interrupt();
  driver_->stop();
  return true;
}

void scheduler::shutdown() noexcept {
  cancel_all();
  check_finished();
  driver_->join();
}

void scheduler::inject(std::span<routine* const> added) noexcept {
  if (forked()) return;
  global_.push(added);
  announce_work();
}

void scheduler::inject_from_outside(routine& added) noexcept {
  if (forked()) return;
  visitors_.fetch_add(1, std::memory_order_relaxed);
  inject(added);
  visitors_.fetch_sub(1, std::memory_order_release);
}

void scheduler::second_look() noexcept {
  if (idle_.second_look([this] { return has_work_to_take(); })) wake_idle_processor();
}

bool scheduler::has_work_to_take() noexcept {
  WEFT_THIS_THREAD();
  machine* const self = machine::here;
  const std::span all = processors();
  return global_.size() != 0 || idle_.find_busy(all.size(), 0, [&](unsigned index) {
    if (self != nullptr) self->counted.probed.add();
    const processor& each = *all[index];
    return (each.queues.is_shared() && each.queues.size() != 0) || each.timers_overdue;
  });
}

void scheduler::wake_idle_processor() noexcept {
  const auto claimed = idle_.claim(procs_.load(), [this] { return has_work_to_take(); });
  if (!claimed) return;
  processor& wanted = *processors_[claimed->index];
  if (claimed->was == idle_set::state::polling) return wanted.io().interrupt();
  driver_->start(wanted, true);
}

// An M that goes idle looks at `poll_requested` after a fence, as in idle_set.h.
void scheduler::wake(processor& wanted) noexcept {
  if (forked()) return;
  wanted.poll_requested = true;
  if (idle_.has({wanted.index, idle_set::state::polling})) wanted.io().interrupt();
  if (idle_.take({wanted.index, idle_set::state::free})) driver_->start(wanted, false);
}

statistics scheduler::stats() {
  check_process();
  statistics sum;
  for (const machine* each = machines(); each != nullptr; each = each->older)
    sum.finished += each->counted.finished.get();
  for (const machine* each = machines(); each != nullptr; each = each->older)
    each->add_counts_to(sum);
  sum.spawned += admitted_.load() & ~finished;
  sum.procs = procs_.load();
  sum.idle_procs = idle_.count(sum.procs);
  sum.global_queue = global_.size();
  sum.shared_locks = global_.locks_taken();
  driver_->add_counts_to(sum);
  for (const auto& each : processors()) {
    sum.timers += each->timers.size();
    sum.overflowed += each->queues.overflowed.get();
    if (each->index < sum.procs) sum.local_queues.push_back(each->queues.size());
  }
  return sum;
}

}  // namespace weft::detail

namespace weft {

statistics stats() { return detail::scheduler::current("stats").stats(); }

unsigned procs() { return detail::scheduler::current("procs").procs(); }

unsigned set_procs(unsigned count) {
  return detail::scheduler::current("set_procs").set_procs(count);
}

std::string_view poller_name() {
  return detail::scheduler::current("poller_name").backend().name();
}

}  // namespace weft
