// What every kind of socket can do.
//
// A socket is move-only, closed on exec, and tied to no runtime or P. Destroying it closes it.
//
// Errors: std::system_error, naming the operation and the address. A closed socket gives EBADF, and
// a moved-from one std::logic_error.
// Cancellation: each operation says what it leaves. The calls here never wait.
// Threads: any G or thread may use it, also several at once, while it is not being moved or
// destroyed.
// Lifetimes: operations that have been made outlive it, and then fail as closed. A buffer must
// outlive the await.
#pragma once

#include <cstddef>
#include <utility>

#include <weft/io/driver/internal/endpoint.h>
#include <weft/io/net/address.h>

namespace weft {

class socket_base {
 public:
  // Wakes those who wait on it, with an error unless they had finished. May be repeated.
  void close() noexcept { owned_.close(); }

  [[nodiscard]] address local_address() const;

  // The kernel doubles a size that is set, and reports the doubled one.
  void set_send_buffer_size(std::size_t bytes);
  void set_receive_buffer_size(std::size_t bytes);
  [[nodiscard]] std::size_t send_buffer_size() const;
  [[nodiscard]] std::size_t receive_buffer_size() const;

  // Any option that is an int, as for setsockopt and getsockopt.
  void set_option(int level, int name, int value);
  [[nodiscard]] int option(int level, int name) const;

  // The descriptor, for calls that weft lacks. Do not close it, or make it block.
  [[nodiscard]] int native_handle() const;

 protected:
  socket_base() = default;
  explicit socket_base(detail::endpoint_owner owned) noexcept : owned_(std::move(owned)) {}
  socket_base(socket_base&&) noexcept = default;
  socket_base& operator=(socket_base&&) noexcept = default;
  ~socket_base() = default;

  [[nodiscard]] const detail::endpoint_ref& shared() const noexcept { return owned_.ref; }

 private:
  detail::endpoint_owner owned_;
};

}  // namespace weft
