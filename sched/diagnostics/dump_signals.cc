#include <weft/sched/diagnostics/dump_signals.h>

#include <fmt/format.h>
#include <pthread.h>
#include <semaphore.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <mutex>
#include <stdexcept>
#include <thread>
#include <utility>

#include <weft/sched/diagnostics.h>

namespace weft::detail {
namespace {

// Never destroyed: a handler may still be running when the signal is given back.
struct binding {
  sem_t arrivals;
  bool has_semaphore;
  std::atomic<const dump_signals*> owner;
  struct sigaction previous;
  std::thread* dumper;
};

constinit std::mutex bindings_mutex;
constinit std::array<binding, NSIG> bindings{};

void on_signal(int signal) {
  const int interrupted = errno;
  sem_post(&bindings[static_cast<std::size_t>(signal)].arrivals);
  errno = interrupted;
}

void dump_at_each(binding& bound, scheduler& home) {
  pthread_setname_np(pthread_self(), "weft-dump");
  for (;;) {
    if (sem_wait(&bound.arrivals) != 0) continue;
    // Those that came meanwhile would show the same.
    while (sem_trywait(&bound.arrivals) == 0) {
    }
    if (bound.owner == nullptr) return;
    print_dump(home);
  }
}

}  // namespace

void print_dump(scheduler& home) noexcept {
  try {
    (void)std::fputs(dump(home).c_str(), stderr);
  } catch (const std::exception& error) {
    (void)std::fprintf(stderr, "weft: no dump: %s\n", error.what());
  }
}

void dump_signals::check(int signal) {
  // After a fault, a handler that returns only meets the fault again.
  const bool fault = signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE;
  struct sigaction current{};
  if (fault || signal == SIGKILL || signal == SIGSTOP || sigaction(signal, nullptr, &current) != 0)
    throw std::invalid_argument(
        fmt::format("weft::dump_on_signal: signal {} cannot be used", signal));
}

void dump_signals::bind(int signal) {
  const std::lock_guard held(bindings_mutex);
  binding& bound = bindings[static_cast<std::size_t>(signal)];
  if (bound.dumper != nullptr)
    throw std::logic_error(fmt::format("weft::dump_on_signal: signal {} is bound already", signal));
  if (!std::exchange(bound.has_semaphore, true)) sem_init(&bound.arrivals, 0, 0);
  while (sem_trywait(&bound.arrivals) == 0) {
  }
  bound.dumper = new std::thread(dump_at_each, std::ref(bound), std::ref(home_));
  bound.owner = this;
  struct sigaction action{};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART | SA_ONSTACK;
  sigaction(signal, &action, &bound.previous);
}

dump_signals::~dump_signals() {
  const std::lock_guard held(bindings_mutex);
  for (int signal = 1; signal < NSIG; ++signal) {
    binding& bound = bindings[static_cast<std::size_t>(signal)];
    if (bound.owner != this) continue;
    sigaction(signal, &bound.previous, nullptr);
    bound.owner = nullptr;
    sem_post(&bound.arrivals);
    bound.dumper->join();
    delete std::exchange(bound.dumper, nullptr);
  }
}

}  // namespace weft::detail
