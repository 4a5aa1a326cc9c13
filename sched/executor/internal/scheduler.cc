// A scheduler's life: starting, changing the number of Ps, counting, and ending.
#include <weft/sched/executor/internal/scheduler.h>

#include <fmt/format.h>

#include <array>
#include <exception>
#include <stdexcept>
#include <utility>

#include <weft/core/context/internal/context.h>
#include <weft/sched/diagnostics/internal/observer.h>
#include <weft/sched/executor/internal/error_sink.h>
#include <weft/sched/executor/internal/monitor.h>

namespace weft::detail {
namespace {

void check_procs(unsigned count, const options& settings) {
  if (count == 0 || count > scheduler::most_procs)
    throw std::invalid_argument(
        fmt::format("weft: procs is {}, but must be from 1 to {}", count, scheduler::most_procs));
  if (settings.single_thread && count != 1)
    throw std::invalid_argument(fmt::format("weft: procs is {}, but single_thread is set", count));
  if (count > settings.max_threads)
    throw std::invalid_argument(
        fmt::format("weft: procs is {}, but max_threads is {}", count, settings.max_threads));
}

options checked(options settings) {
  if (settings.stall_limit.count() <= 0)
    throw std::invalid_argument("weft: stall_limit must be positive");
  if (settings.thread_idle_time.count() <= 0)
    throw std::invalid_argument("weft: thread_idle_time must be positive");
  return settings;
}

// Closing an io_uring interrupts a system call in the thread that made it, so that thread should
// not be one of the user's.
void on_short_lived_thread(const std::function<void()>& work) {
  std::exception_ptr error;
  std::thread([&] {
    try {
      work();
    } catch (...) {
      error = std::current_exception();
    }
  }).join();
  if (error) std::rethrow_exception(error);
}

}  // namespace

scheduler::scheduler(options settings, std::unique_ptr<detail::backend> io)
    : settings_(checked(std::move(settings))),
      backend_(std::move(io)),
      can_fence_threads_(settings_.single_thread || can_fence_all_threads()),
      errors_(std::make_shared<error_sink>(*this)),
      processors_(settings_.single_thread ? 1 : most_procs),
      observer_(std::make_unique<detail::observer>(*this)) {
  set_procs(settings_.procs);
  lock held(mutex_);
  if (settings_.single_thread) {
    assign(processor_at(0), machines_.emplace_back(*this, processor_at(0)));
    return;
  }
  monitor_ = std::make_unique<monitor>(*this);
  // With one M there is always progress; the others start when there is work for them.
  if (start_thread() == nullptr) {
    held.unlock();
    shutdown();
    throw std::system_error(EAGAIN, std::system_category(), "weft: cannot start a thread");
  }
}

scheduler::~scheduler() {
  shutdown();
  errors_->close();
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
  for (unsigned index = processor_count(); index < count; ++index) {
    auto added = std::make_unique<processor>(*this, index, backend_->make_poller(), count > 1);
    lock held(mutex_);
    processors_[index] = std::move(added);
    processor_count_.store(index + 1, std::memory_order_release);
    const bool stopping = stopping_;
    held.unlock();
    if (stopping) processor_at(index).root.cancel();
  }
}

unsigned scheduler::set_procs(unsigned count) {
  WEFT_THIS_THREAD();
  check_process();
  check_procs(count, settings_);
  const std::lock_guard resizing(resize_mutex_);
  if (settings_.single_thread)
    add_processors(count);
  else if (count > processor_count())
    on_short_lived_thread([&] { add_processors(count); });

  lock held(mutex_);
  const unsigned previous = procs_.exchange(count, std::memory_order_relaxed);
  for (unsigned index = 0; index < processor_count(); ++index) {
    processor& each = processor_at(index);
    unlist_idle(each);
    each.enabled.store(index < count, std::memory_order_relaxed);
    if (each.status != processor::state::running) list_idle(each);
    each.attention.store(true, std::memory_order_release);
  }
  // Some may be surplus now.
  for (machine& each : machines_) each.wakeup.notify_one();
  held.unlock();
  if (machine* const self = machine::here; self != nullptr && &self->home == this && count > 1)
    if (const processor_guard guard(*self); guard) self->share_processor();
  look_once_more();
  return previous;
}

bool scheduler::admit(routine& added) noexcept {
  const lock held(mutex_);
  if (finished_) return false;
  ++counted_.spawned;
  push_global(std::array{&added});
  return true;
}

bool scheduler::is_stopping() noexcept {
  const lock held(mutex_);
  return stopping_;
}

void scheduler::cancel_all() noexcept {
  lock held(mutex_);
  stopping_ = true;
  const unsigned count = processor_count();
  held.unlock();
  for (unsigned index = 0; index < count; ++index) processor_at(index).root.cancel();
}

// A G is counted as spawned before it can be as finished. So if the finished, summed first, are as
// many as the spawned, there was a moment with no G, and then no G was left to start another.
statistics scheduler::totals() const noexcept {
  statistics sum = counted_;
  for (const machine& each : machines_) sum.finished += each.counted.finished.get();
  for (const machine& each : machines_) each.add_counts_to(sum);
  return sum;
}

// Each M comes by here before it sleeps, so the last one to do so sees every count.
bool scheduler::check_finished() noexcept {
  if (finished_ || !stopping_) return finished_;
  const statistics sum = totals();
  if (sum.spawned != sum.finished) return false;
  finished_ = true;
  for (machine& each : machines_) each.wakeup.notify_one();
  for (unsigned index = 0; index < processor_count(); ++index) processor_at(index).doorbell.ring();
  if (monitor_ != nullptr) monitor_->wake();
  on_finished_.notify_all();
  return true;
}

bool scheduler::is_fresh() noexcept {
  const lock held(mutex_);
  const statistics sum = totals();
  return !stopping_ && sum.spawned == sum.finished;
}

void scheduler::shutdown() noexcept {
  cancel_all();
  lock held(mutex_);
  if (settings_.single_thread) {
    while (!check_finished()) {
      held.unlock();
      drive(true);
      held.lock();
    }
    return;
  }
  on_finished_.wait(held, [&] { return check_finished(); });
  held.unlock();
  // No thread starts or retires any more. The rings close only after all have left.
  const std::lock_guard one_joiner(resize_mutex_);
  monitor_->join();
  for (machine& each : machines_)
    if (each.thread.joinable()) each.thread.join();
  if (last_retired_.joinable()) last_retired_.join();
}

void scheduler::take_turn() {
  check_process();
  // Pairs with the release in end_turn().
  if (turn_taken_.exchange(true, std::memory_order_acquire))
    throw_misuse("weft::runtime: it is single_thread, and another call is running it");
}

void scheduler::end_turn() noexcept { turn_taken_.store(false, std::memory_order_release); }

void scheduler::drive(bool patient) noexcept {
  // The caller may be in a catch block, or unwinding. Its exceptions are not the Gs'.
  const exception_state callers = std::exchange(exceptions_of_this_thread(), {});
  stop_polling(machines_.front());
  if (!machines_.front().run(patient) && hosted_) processor_at(0).doorbell.ring();
  exceptions_of_this_thread() = callers;
}

void scheduler::end_drive() noexcept {
  machines_.front().leave_loop();
  processor_at(0).attention.store(true, std::memory_order_relaxed);
}

statistics scheduler::stats() {
  check_process();
  lock held(mutex_);
  statistics sum = totals();
  sum.procs = procs();
  sum.idle_procs = idle_count_.load();
  sum.threads = machines_.size();
  sum.global_queue = global_.size();
  held.unlock();
  for (unsigned index = 0; index < processor_count(); ++index) {
    sum.timers += processor_at(index).timers.size();
    if (index < sum.procs) sum.local_queues.push_back(processor_at(index).queued());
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
