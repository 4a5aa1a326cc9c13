#include <weft/sched/diagnostics/internal/dump_signals.h>

#include <fmt/format.h>
#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <stdexcept>
#include <system_error>
#include <thread>

#include <weft/sched/diagnostics.h>
#include <weft/sched/internal/signals.h>

namespace weft::detail {

class dump_signals::dumper {
 public:
  dumper(scheduler& home, int signal)
      : arrivals_(signal), thread_([this, &home] { dump_at_each(home); }) {}
  dumper(const dumper&) = delete;
  dumper& operator=(const dumper&) = delete;
  ~dumper() {
    // Closing the other end would not do: a child of fork() may have a copy of it.
    shutdown(arrivals_.socket, SHUT_RD);
    thread_.join();
  }

 private:
  struct subscription {
    explicit subscription(int signal) : socket(subscribe_to_signals(signal_bit(signal))) {
      if (socket < 0)
        throw std::system_error(-socket, std::system_category(), "weft::dump_on_signal");
    }
    subscription(const subscription&) = delete;
    subscription& operator=(const subscription&) = delete;
    ~subscription() {
      unsubscribe_from_signals(socket);
      close(socket);
    }

    const int socket;
  };

  void dump_at_each(scheduler& home) const {
    pthread_setname_np(pthread_self(), "weft-dump");
    for (pollfd watched{arrivals_.socket, POLLIN, 0};;) {
      poll(&watched, 1, -1);
      // Signals that came together would show the same, so they get one dump.
      std::array<char, 512> numbers{};
      const ssize_t count = recv(watched.fd, numbers.data(), numbers.size(), 0);
      if (count == 0) return;
      if (count > 0) print_dump(home);
    }
  }

  const subscription arrivals_;
  std::thread thread_;
};

dump_signals::dump_signals(scheduler& home) noexcept : home_(home) {}

dump_signals::~dump_signals() = default;

void dump_signals::check(int signal) {
  if (const char* const why = why_uncatchable(signal))
    throw std::invalid_argument(fmt::format("weft::dump_on_signal: {} {}", signal, why));
}

void dump_signals::bind(int signal) {
  const std::lock_guard held(lock_);
  std::unique_ptr<dumper>& bound = dumpers_[signal];
  if (bound != nullptr)
    throw std::logic_error(fmt::format("weft::dump_on_signal: signal {} is bound already", signal));
  bound = std::make_unique<dumper>(home_, signal);
}

void print_dump(scheduler& home) noexcept {
  try {
    (void)std::fputs(dump(home).c_str(), stderr);
  } catch (const std::exception& error) {
    (void)std::fprintf(stderr, "weft: no dump: %s\n", error.what());
  }
}

}  // namespace weft::detail
