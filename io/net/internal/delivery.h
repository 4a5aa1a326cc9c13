// What has become of the bytes that were written to a socket which has been closed. Its owner keeps
// the handle open: see linger.h.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <utility>

#include <weft/core/task/task.h>
#include <weft/io/driver/internal/endpoint.h>
#include <weft/sched/time/clock.h>

namespace weft::detail {

class delivery {
 public:
  // About when a peer on the same machine has answered.
  static constexpr std::chrono::microseconds first_pause{100};

  explicit delivery(endpoint_ref socket) noexcept : socket_(std::move(socket)) {}

  explicit operator bool() const noexcept { return static_cast<bool>(socket_); }
  endpoint* operator->() const { return &*socket_; }
  [[nodiscard]] const endpoint_ref& socket() const noexcept { return socket_; }

  // Looks at the socket and discards its input. Gives is_over().
  bool look() noexcept;
  // Looks again and again, until it is over or a limit is met. Unless `to_the_last_byte`, it also
  // ends when nothing is missing().
  task<> wait(duration stall_limit, time_point end, bool to_the_last_byte);
  void give_up(int error) noexcept { error_ = error; }

  // These tell what the last look found.
  [[nodiscard]] bool is_over() const noexcept { return error_ != 0 || (left_ == 0 && !writing_); }
  [[nodiscard]] std::size_t left() const noexcept { return left_; }
  [[nodiscard]] bool had_input() const noexcept { return had_input_; }
  // How many of the user's bytes are unacknowledged. None count once a write has been cut short,
  // which told its caller that the stream is not whole.
  [[nodiscard]] std::size_t missing() const noexcept;
  // Empty if nothing is missing.
  [[nodiscard]] failure loss() const;

 private:
  [[nodiscard]] bool has_own_linger() const noexcept;
  std::size_t count_left() noexcept;
  bool discard_input() noexcept;

  endpoint_ref socket_;
  std::size_t left_ = 0;
  int error_ = 0;
  bool writing_ = false;  // the close has yet to end a write
  bool cut_short_ = false;
  bool had_input_ = false;
};

}  // namespace weft::detail
