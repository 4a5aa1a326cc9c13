// The calls on a handle that never wait. The kernel is one such system and the simulator another,
// so sockets make no system call of their own. Any thread may call them. Each returns a negated
// errno if it fails.
#pragma once

#include <weft/io/address.h>
#include <weft/io/internal/request.h>
#include <weft/sched/internal/poller.h>

namespace weft::detail {

class io_system {
 public:
  io_system() = default;
  io_system(const io_system&) = delete;
  io_system& operator=(const io_system&) = delete;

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
  virtual void close(handle any) noexcept = 0;

  // Does what the request asks if that needs no wait; else gives -EAGAIN.
  virtual int attempt(request& wanted) noexcept = 0;

 protected:
  ~io_system() = default;
};

class io_backend : public backend {
 public:
  [[nodiscard]] virtual io_system& system() const noexcept = 0;
};

io_system& kernel_system() noexcept;

// That of the calling G's runtime, or else the kernel.
io_system& current_system() noexcept;

}  // namespace weft::detail
