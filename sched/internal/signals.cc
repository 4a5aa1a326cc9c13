// A signalfd would need the signal blocked in every thread, also in those that others started. So
// a handler, on whichever thread it runs, sends the number to each subscriber's socket.
//
// The handler takes no lock. Subscribers are in a list that only grows, and whose entries are used
// again. A handler counts itself in `users` before it reads `mask`; one who leaves clears `mask`
// before it reads `users`. Both are sequentially consistent, so no byte goes to a closed socket.
//
// The handler is installed while a signal has subscribers. After the last, what was there returns.
#include <weft/sched/internal/signals.h>

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <mutex>
#include <new>
#include <thread>

namespace weft::detail {
namespace {

struct subscriber {
  std::atomic<std::uint64_t> mask{0};
  std::atomic<int> users{0};
  // These do not change while `mask` is set. `receiver` is negative if the entry is free.
  int receiver = -1;
  int sender = -1;
  pid_t process = 0;
  subscriber* next = nullptr;
};

struct disposition {
  unsigned subscribers = 0;
  struct sigaction before{};
};

constinit std::mutex subscribers_lock;
constinit std::atomic<subscriber*> first_subscriber{nullptr};
constinit std::array<disposition, last_signal + 1> dispositions{};

bool has_signal(std::uint64_t mask, int number) noexcept {
  return (mask & signal_bit(number)) != 0;
}

void on_signal(int number) {
  const int saved = errno;
  bool heard = false;
  bool inherited = false;
  for (subscriber* each = first_subscriber; each != nullptr; each = each->next) {
    ++each->users;
    if (has_signal(each->mask, number)) {
      const bool ours = each->process == getpid();
      (ours ? heard : inherited) = true;
      const auto byte = static_cast<unsigned char>(number);
      if (ours) send(each->sender, &byte, 1, MSG_DONTWAIT | MSG_NOSIGNAL);
    }
    --each->users;
  }
  // In a child of fork() the subscribers are the parent's, and the signal does what it did before.
  if (inherited && !heard) {
    sigaction(number, &dispositions[number].before, nullptr);
    raise(number);
  }
  errno = saved;
}

void restore_handlers(std::uint64_t mask) noexcept {
  for (int number = 1; number <= last_signal; ++number)
    if (has_signal(mask, number) && --dispositions[number].subscribers == 0)
      sigaction(number, &dispositions[number].before, nullptr);
}

int install_handlers(std::uint64_t mask) noexcept {
  struct sigaction ours{};
  ours.sa_handler = on_signal;
  // A fiber's stack may have no room for a handler.
  ours.sa_flags = SA_RESTART | SA_ONSTACK;
  for (int number = 1; number <= last_signal; ++number) {
    if (!has_signal(mask, number)) continue;
    disposition& its = dispositions[number];
    // `before` is read first, since the handler may need it as soon as it is installed.
    if ((its.subscribers == 0 && sigaction(number, nullptr, &its.before) != 0) ||
        sigaction(number, &ours, nullptr) != 0) {
      const int error = errno;
      restore_handlers(mask & (signal_bit(number) - 1));
      return -error;
    }
    ++its.subscribers;
  }
  return 0;
}

subscriber* find_subscriber(int receiver) noexcept {
  subscriber* each = first_subscriber;
  while (each != nullptr && each->receiver != receiver) each = each->next;
  return each;
}

void vacate(subscriber& entry) noexcept {
  entry.mask = 0;
  while (entry.users != 0 && entry.process == getpid()) std::this_thread::yield();
  close(entry.sender);
  entry.receiver = -1;
}

}  // namespace

const char* why_uncatchable(int number) noexcept {
  if (number < 1 || number > last_signal || (number > SIGSYS && number < SIGRTMIN))
    return "is no signal that a program can have";
  if (number == SIGKILL || number == SIGSTOP) return "cannot be caught";
  if (number == SIGSEGV || number == SIGBUS || number == SIGFPE || number == SIGILL)
    return "is a fault, after which the thread cannot go on";
  return nullptr;
}

int subscribe_to_signals(std::uint64_t mask) noexcept {
  const std::lock_guard hold(subscribers_lock);
  subscriber* entry = find_subscriber(-1);
  if (entry == nullptr) {
    entry = new (std::nothrow) subscriber;
    if (entry == nullptr) return -ENOMEM;
    entry->next = first_subscriber;
    first_subscriber = entry;
  }
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return -errno;
  entry->receiver = ends[0];
  entry->sender = ends[1];
  entry->process = getpid();
  entry->mask = mask;
  const int outcome = install_handlers(mask);
  if (outcome == 0) return ends[0];
  vacate(*entry);
  close(ends[0]);
  return outcome;
}

void unsubscribe_from_signals(int subscription) noexcept {
  const std::lock_guard hold(subscribers_lock);
  subscriber* const entry = find_subscriber(subscription);
  if (entry == nullptr) return;
  restore_handlers(entry->mask);
  vacate(*entry);
}

}  // namespace weft::detail
