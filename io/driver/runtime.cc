#include <weft/io/driver/runtime.h>

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include <weft/io/driver/internal/cpu_count.h>
#include <weft/io/driver/internal/host_loop.h>
#include <weft/io/driver/internal/kernel_backend.h>
#include <weft/io/driver/internal/settings_text.h>
#include <weft/sched/executor/internal/error_sink.h>
#include <weft/sched/executor/internal/exit_guard.h>
#include <weft/sched/executor/internal/scheduler.h>

namespace weft {
namespace {

unsigned default_procs(const options& settings) {
  constexpr unsigned most = detail::most_procs;
  if (settings.single_thread) return 1;
  const std::string_view text = detail::read_variable("WEFT_PROCS");
  if (text.empty())
    return std::min({detail::usable_cpus(), most, std::max(settings.max_threads, 1U)});
  const unsigned count = detail::parse_number<unsigned>(text).value_or(0);
  if (count == 0 || count > most)
    throw std::invalid_argument(
        fmt::format("weft: WEFT_PROCS is \"{}\", but must be a number from 1 to {}", text, most));
  return count;
}

io_kind default_io(const options& settings) {
  const std::string_view text = detail::read_variable("WEFT_IO");
  if (text.empty()) return settings.single_thread ? io_kind::epoll : io_kind::automatic;
  if (text == "uring") return io_kind::uring;
  if (text == "epoll") return io_kind::epoll;
  throw std::invalid_argument(
      fmt::format("weft: WEFT_IO is \"{}\", but must be uring or epoll", text));
}

detail::scheduler* make_scheduler(options settings) {
  if (settings.procs == 0) settings.procs = default_procs(settings);
  if (settings.io == io_kind::automatic) settings.io = default_io(settings);
  auto backend = detail::make_kernel_backend(settings);
  return new detail::scheduler(std::move(settings), std::move(backend));
}

void throw_unobserved(detail::scheduler& home) {
  if (const failure unobserved = home.errors()->take()) unobserved.raise();
}

}  // namespace

void detail::refuse_inside_runtime(const char* caller) {
  if (scheduler::find_current() != nullptr)
    throw std::logic_error(fmt::format(
        "weft::{}: called inside a runtime, where it would block; use co_await or go", caller));
}

runtime::runtime(options settings) : scheduler_(make_scheduler(std::move(settings))) {}

runtime::~runtime() {
  if (scheduler_->encloses_caller()) detail::die("weft::runtime: destroyed by one of its own Gs");
}

void runtime::before_run() {
  detail::refuse_inside_runtime("runtime::run");
  scheduler_->check_process();
}

void runtime::shutdown() {
  scheduler_->check_process();
  if (detail::exit_guard::leaves_running(*scheduler_)) return;
  if (scheduler_->encloses_caller())
    detail::throw_misuse("weft::runtime::shutdown: called by one of its own Gs");
  scheduler_->driver().take_turn();
  scheduler_->shutdown();
  scheduler_->driver().end_turn();
  throw_unobserved(*scheduler_);
}

statistics runtime::stats() const { return scheduler_->stats(); }

unsigned runtime::procs() const { return scheduler_->procs(); }

unsigned runtime::set_procs(unsigned count) { return scheduler_->set_procs(count); }

std::string_view runtime::poller_name() const { return scheduler_->backend().name(); }

detail::host_loop& runtime::host() {
  scheduler_->check_process();
  if (!scheduler_->settings().single_thread)
    detail::throw_misuse("weft::runtime: another event loop can drive it only with single_thread");
  if (host_ == nullptr) host_ = std::make_unique<detail::host_loop>(*scheduler_);
  return *host_;
}

int runtime::descriptor() { return host().descriptor(); }

void runtime::run_ready() {
  detail::refuse_inside_runtime("runtime::run_ready");
  host().run_ready();
  throw_unobserved(*scheduler_);
}

}  // namespace weft
