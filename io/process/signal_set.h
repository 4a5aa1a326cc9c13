// signal_set: signals as something to await, whichever thread they hit.
//
//   weft::signal_set stop{SIGINT, SIGTERM};
//   co_await weft::when_any(listener.serve(handle), stop.next());
//
// From when it is made until it is closed or destroyed, its signals are queued in place of their
// usual effect. Every set that has a signal gets it. After the last, the handler that was there
// before returns. It hears them also if the process was started with them blocked or ignored. A
// signal that comes again while it is unread may count once, but none is lost to a flood of others.
//
// Errors: std::invalid_argument for a number that is no signal, for SIGKILL and SIGSTOP, and for
// faults such as SIGSEGV. next() on a closed set is EBADF.
// Cancellation: no signal is lost.
// Threads: any G or thread; each signal goes to one of those who wait.
// Lifetimes: a next() that has been made outlives the set, and then fails as closed.
#pragma once

#include <csignal>
#include <initializer_list>
#include <utility>

#include <weft/io/driver/readiness.h>

namespace weft {

class [[nodiscard("it must be awaited")]] signal_operation final : public detail::readiness_wait {
 public:
  explicit signal_operation(detail::endpoint_ref on)
      : readiness_wait(std::move(on), detail::request::action::readable) {}
  result<int> finish();

 private:
  offer take() noexcept override;

  unsigned char number_ = 0;
};

class signal_set {
 public:
  // Inside a runtime or not.
  signal_set(std::initializer_list<int> signals);
  signal_set(signal_set&&) noexcept = default;
  signal_set& operator=(signal_set&& other) noexcept;
  ~signal_set() { close(); }

  // Gives the next signal's number. select() takes it.
  signal_operation next() { return signal_operation(owned_.ref); }

  // Drops the signals that are queued. May be repeated.
  void close() noexcept;

 private:
  detail::endpoint_owner owned_;
};

}  // namespace weft
