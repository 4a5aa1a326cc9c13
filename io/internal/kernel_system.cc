#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>

#include <weft/io/internal/io_system.h>
#include <weft/sched/internal/scheduler.h>

namespace weft::detail {
namespace {

int checked(long returned) noexcept { return returned < 0 ? -errno : static_cast<int>(returned); }
int number(handle any) noexcept { return static_cast<int>(any); }
socklen_t size_of(const address& any) noexcept { return static_cast<socklen_t>(any.native_size()); }

int check_ready(handle any, short events) noexcept {
  pollfd asked{number(any), events, 0};
  const int ready = checked(poll(&asked, 1, 0));
  if (ready == 0 || ready == -EINTR) return -EAGAIN;
  return ready < 0 ? ready : 0;
}

// Its calls are never inlined into a fiber, which might then keep another thread's errno.
class kernel final : public io_system {
 public:
  WEFT_PER_THREAD int open_socket(int family, int type) noexcept override {
    return checked(socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  }
  WEFT_PER_THREAD int bind(handle socket, const address& local) noexcept override {
    return checked(::bind(number(socket), local.native(), size_of(local)));
  }
  WEFT_PER_THREAD int listen(handle socket, int backlog) noexcept override {
    return checked(::listen(number(socket), backlog));
  }
  WEFT_PER_THREAD int connect(handle socket, const address& remote) noexcept override {
    return checked(::connect(number(socket), remote.native(), size_of(remote)));
  }
  WEFT_PER_THREAD int shutdown(handle socket, int how) noexcept override {
    return checked(::shutdown(number(socket), how));
  }
  WEFT_PER_THREAD int set_option(handle socket, int level, int name, const void* value,
                                 unsigned size) noexcept override {
    return checked(setsockopt(number(socket), level, name, value, size));
  }
  WEFT_PER_THREAD int get_option(handle socket, int level, int name, int& value) noexcept override {
    socklen_t size = sizeof value;
    return checked(getsockopt(number(socket), level, name, &value, &size));
  }
  WEFT_PER_THREAD int local_address(handle socket, address& local) noexcept override {
    sockaddr_storage storage{};
    auto* const native = reinterpret_cast<sockaddr*>(&storage);
    socklen_t size = sizeof storage;
    const int outcome = checked(getsockname(number(socket), native, &size));
    local = address(native, size);
    return outcome;
  }
  void close(handle any) noexcept override { ::close(number(any)); }

  WEFT_PER_THREAD int attempt(request& wanted) noexcept override {
    const int target = number(wanted.target);
    switch (wanted.what) {
      case request::action::receive: return checked(recv(target, wanted.data, wanted.size, 0));
      case request::action::send:
        return checked(send(target, wanted.data, wanted.size, MSG_NOSIGNAL));
      case request::action::accept:
        return checked(accept4(target, static_cast<sockaddr*>(wanted.data), &wanted.size,
                               SOCK_NONBLOCK | SOCK_CLOEXEC));
      case request::action::readable: return check_ready(wanted.target, POLLIN);
      case request::action::writable: return check_ready(wanted.target, POLLOUT);
    }
    return -EINVAL;
  }
};

constinit kernel the_kernel;

}  // namespace

io_system& kernel_system() noexcept { return the_kernel; }

io_system& current_system() noexcept {
  const scheduler* const home = scheduler::find_current();
  const auto* const io = home != nullptr ? dynamic_cast<io_backend*>(&home->backend()) : nullptr;
  return io != nullptr ? io->system() : kernel_system();
}

}  // namespace weft::detail
