// A subscription to a simulated host's signals: see io_system::open_signals.
#pragma once

#include <sys/socket.h>

#include <cerrno>
#include <cstdint>
#include <string>

#include <weft/io/sim/internal/request_buffers.h>
#include <weft/io/sim/internal/sim_socket.h>
#include <weft/sched/internal/signals.h>

namespace weft::detail::simulated {

class signal_socket final : public sim_socket {
 public:
  signal_socket(world& in, host_state& on, int number, int family) noexcept
      : sim_socket(in, on, number, family, SOCK_STREAM) {}

  // False if it does not wait for that signal.
  bool offer(int signal) {
    if (closed_ || (mask & signal_bit(signal)) == 0) return false;
    pending_ += static_cast<char>(signal);
    note_change();
    return true;
  }

  int attempt(request& wanted) override {
    if (pending_.empty()) return -EAGAIN;
    if (wanted.what == request::action::readable) return 0;
    const std::size_t given = request_buffers(wanted).fill(pending_);
    pending_.erase(0, given);
    return static_cast<int>(given);
  }

  std::uint64_t mask = 0;

 private:
  std::string pending_;
};

}  // namespace weft::detail::simulated
