// The calls on a handle that never wait. The kernel is one such system and the simulator another,
// so sockets, pipes, name look-up and signals make no system call of their own. Any thread may call
// them. Each returns a negated errno if it fails.
//
// Files are always the kernel's: see file_operation.h.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <weft/core/task/task.h>
#include <weft/io/driver/internal/request.h>
#include <weft/io/net/address.h>
#include <weft/sched/executor/internal/poller.h>

namespace weft::detail {

class io_system {
 public:
  io_system() = default;
  io_system(const io_system&) = delete;
  io_system& operator=(const io_system&) = delete;

  // Unlike its address, no later one has the same. The kernel's is 0.
  const std::uint64_t serial = std::is_constant_evaluated() ? 0 : ++made;

  // Gives a handle that does not block and is closed on exec.
  virtual int open_socket(int family, int type) noexcept = 0;
  virtual int bind(handle socket, const address& local) noexcept = 0;
  virtual int listen(handle socket, int backlog) noexcept = 0;
  // After -EINPROGRESS, wait until it is writable and read SO_ERROR.
  virtual int connect(handle socket, const address& remote) noexcept = 0;
  virtual int shutdown(handle socket, int how) noexcept = 0;
  virtual int set_option(handle socket, int level, int name, const void* value,
                         unsigned size) noexcept = 0;
  virtual int get_option(handle socket, int level, int name, int& value) noexcept = 0;
  virtual int local_address(handle socket, address& local) noexcept = 0;
  // How many bytes a stream socket's peer has yet to take, also once it never will. For TCP, an
  // end that was sent counts as one. For a Unix socket, only a change in it means anything.
  virtual int unacknowledged(handle socket) noexcept = 0;
  // How many of those have not even been sent. It is for TCP.
  virtual int unsent(handle socket) noexcept = 0;
  // In milliseconds, since the last bytes of a TCP connection reached this host.
  virtual int time_since_input(handle socket) noexcept = 0;
  // False once a TCP connection is over: it was reset, timed out, or both sides have ended it.
  virtual bool is_connected(handle socket) noexcept = 0;
  virtual void close(handle any) noexcept = 0;

  // Unix sockets. A path that begins with a NUL is abstract. Connecting is never in progress: it
  // gives -EAGAIN while the listener's queue is full. Accepting leaves `data` alone if it is null.
  virtual int bind_path(handle socket, std::string_view path) noexcept = 0;
  virtual int connect_path(handle socket, std::string_view path) noexcept = 0;
  // Frees a path that bind_path() took.
  virtual int remove_path(const std::string& path) noexcept = 0;
  virtual int open_socket_pair(std::array<handle, 2>& ends) noexcept = 0;
  // The first end reads and the second writes.
  virtual int open_pipe(std::array<handle, 2>& ends) noexcept = 0;

  // Gives a handle from which `receive` takes one byte, its number, for each signal that has come
  // since. Bit n - 1 of `mask` stands for signal n. stop_signals() comes before close().
  virtual int open_signals(std::uint64_t mask) noexcept = 0;
  virtual void stop_signals(handle subscription) noexcept = 0;

  // The one call that waits. Gives a host's addresses, best first and with that port, or none if it
  // has none. Throws if that cannot be found out.
  virtual task<std::vector<address>> look_up(std::string host, std::uint16_t port) = 0;

  // Does what the request asks if that needs no wait; else gives -EAGAIN.
  virtual int attempt(request& wanted) noexcept = 0;

 protected:
  ~io_system() = default;

 private:
  static inline std::atomic<std::uint64_t> made = 0;
};

class io_backend : public backend {
 public:
  // That of the calling G's runtime. Null outside one, and in a plain thread's wait().
  static const io_backend* find_current() noexcept;

  [[nodiscard]] virtual io_system& system() const noexcept = 0;
};

io_system& kernel_system() noexcept;
// Does to a connection of the kernel's what its last close would.
void end_connection(handle socket) noexcept;

// That of the calling G's runtime, or else the kernel.
io_system& current_system() noexcept;
inline bool is_simulated() noexcept { return &current_system() != &kernel_system(); }

}  // namespace weft::detail
