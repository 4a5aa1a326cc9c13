#include <fcntl.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <climits>
#include <span>

#include <weft/io/driver/internal/io_system.h>
#include <weft/io/driver/internal/sigpipe_guard.h>
#include <weft/io/net/internal/kernel_resolver.h>
#include <weft/sched/internal/signals.h>

namespace weft::detail {
namespace {

int checked(long returned) noexcept { return returned < 0 ? -errno : static_cast<int>(returned); }
int number(handle any) noexcept { return static_cast<int>(any); }
socklen_t size_of(const address& any) noexcept { return static_cast<socklen_t>(any.native_size()); }

int count_of(handle any, unsigned long question) noexcept {
  int count = 0;
  return ioctl(number(any), question, &count) < 0 ? -errno : count;
}

int check_ready(handle any, short events) noexcept {
  pollfd asked{number(any), events, 0};
  const int ready = checked(poll(&asked, 1, 0));
  if (ready == 0 || ready == -EINTR) return -EAGAIN;
  return ready < 0 ? ready : 0;
}

int with_path(int (*call)(int, const sockaddr*, socklen_t), handle socket,
              std::string_view path) noexcept {
  sockaddr_un native{.sun_family = AF_UNIX};
  if (path.size() >= sizeof native.sun_path) return -ENAMETOOLONG;
  path.copy(native.sun_path, path.size());
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + path.size());
  return checked(call(number(socket), reinterpret_cast<const sockaddr*>(&native), size));
}

int write_quietly(int target, std::span<const iovec> parts) noexcept {
  const auto count = static_cast<int>(parts.size());
  constexpr int no_signal = 0x100;  // RWF_NOSIGNAL, since Linux 6.18
  static constinit std::atomic<bool> lacks_flag = false;
  if (!lacks_flag.load(std::memory_order_relaxed)) {
    const int outcome = checked(pwritev2(target, parts.data(), count, -1, no_signal));
    if (outcome != -EOPNOTSUPP) return outcome;
    lacks_flag.store(true, std::memory_order_relaxed);
  }
  sigpipe_guard quietly;
  const int outcome = checked(writev(target, parts.data(), count));
  std::size_t asked = 0;
  for (const iovec& part : parts) asked += part.iov_len;
  quietly.note(outcome, asked);
  return outcome;
}

int write_parts(const request& wanted, std::span<const iovec> parts) noexcept {
  if (!wanted.may_block || parts.empty()) return write_quietly(number(wanted.target), parts);
  if (const int ready = check_ready(wanted.target, POLLOUT); ready < 0) return ready;
  // A pipe that is writable has room for PIPE_BUF bytes, and a terminal for the smallest of the
  // kernel's buffers.
  const std::size_t room = isatty(number(wanted.target)) != 0 ? 256 : PIPE_BUF;
  const iovec piece{parts[0].iov_base, std::min(parts[0].iov_len, room)};
  const int outcome = write_quietly(number(wanted.target), {&piece, 1});
  return outcome == -EINTR ? -EAGAIN : outcome;
}

int read_some(const request& wanted) noexcept {
  if (wanted.may_block) {
    if (const int ready = check_ready(wanted.target, POLLIN); ready < 0) return ready;
    // Another reader may have been quicker. Not every kind of file can be told not to wait.
    const iovec whole{wanted.data, wanted.size};
    const int outcome = checked(preadv2(number(wanted.target), &whole, 1, -1, RWF_NOWAIT));
    if (outcome != -EOPNOTSUPP && outcome != -EINTR) return outcome;
  }
  const int outcome = checked(read(number(wanted.target), wanted.data, wanted.size));
  return outcome == -EINTR ? -EAGAIN : outcome;
}

int splice_some(const request& wanted) noexcept {
  const int socket = number(wanted.target);
  const int pipe = number(*static_cast<const handle*>(wanted.data));
  if (!wanted.is_output())
    return checked(splice(socket, nullptr, pipe, nullptr, wanted.size, SPLICE_F_NONBLOCK));
  sigpipe_guard quietly;
  const int outcome =
      checked(splice(pipe, nullptr, socket, nullptr, wanted.size, SPLICE_F_NONBLOCK));
  quietly.note(outcome, wanted.size);
  return outcome;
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
  WEFT_PER_THREAD int unacknowledged(handle socket) noexcept override {
    return count_of(socket, SIOCOUTQ);
  }
  WEFT_PER_THREAD int unsent(handle socket) noexcept override {
    return count_of(socket, SIOCOUTQNSD);
  }
  WEFT_PER_THREAD int time_since_input(handle socket) noexcept override {
    tcp_info state{};
    socklen_t size = sizeof state;
    if (getsockopt(number(socket), IPPROTO_TCP, TCP_INFO, &state, &size) < 0) return -errno;
    return static_cast<int>(std::min<std::uint32_t>(state.tcpi_last_data_recv, INT_MAX));
  }
  bool is_connected(handle socket) noexcept override {
    sockaddr_storage peer{};
    socklen_t size = sizeof peer;
    return getpeername(number(socket), reinterpret_cast<sockaddr*>(&peer), &size) == 0;
  }
  void close(handle any) noexcept override { ::close(number(any)); }

  WEFT_PER_THREAD int bind_path(handle socket, std::string_view path) noexcept override {
    return with_path(::bind, socket, path);
  }
  WEFT_PER_THREAD int connect_path(handle socket, std::string_view path) noexcept override {
    return with_path(::connect, socket, path);
  }
  WEFT_PER_THREAD int remove_path(const std::string& path) noexcept override {
    return checked(unlink(path.c_str()));
  }
  WEFT_PER_THREAD int open_socket_pair(std::array<handle, 2>& ends) noexcept override {
    std::array<int, 2> made{};
    const int outcome =
        checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, made.data()));
    ends = {handle{made[0]}, handle{made[1]}};
    return outcome;
  }
  WEFT_PER_THREAD int open_pipe(std::array<handle, 2>& ends) noexcept override {
    std::array<int, 2> made{};
    const int outcome = checked(pipe2(made.data(), O_NONBLOCK | O_CLOEXEC));
    ends = {handle{made[0]}, handle{made[1]}};
    return outcome;
  }

  int open_signals(std::uint64_t mask) noexcept override { return subscribe_to_signals(mask); }
  void stop_signals(handle subscription) noexcept override {
    unsubscribe_from_signals(number(subscription));
  }

  task<std::vector<address>> look_up(std::string host, std::uint16_t port) override {
    return ask_resolver(std::move(host), port);
  }

  WEFT_PER_THREAD int attempt(request& wanted) noexcept override {
    const int target = number(wanted.target);
    auto* const message = static_cast<msghdr*>(wanted.data);
    const int flags = wanted.message_flags();
    switch (wanted.what) {
      case request::action::receive: return checked(recv(target, wanted.data, wanted.size, flags));
      case request::action::send: return checked(send(target, wanted.data, wanted.size, flags));
      case request::action::receive_message: return checked(recvmsg(target, message, flags));
      case request::action::send_message: return checked(sendmsg(target, message, flags));
      case request::action::read: return read_some(wanted);
      case request::action::write: {
        const iovec whole{wanted.data, wanted.size};
        return write_parts(wanted, {&whole, 1});
      }
      case request::action::write_message:
        return write_parts(wanted, {message->msg_iov, message->msg_iovlen});
      case request::action::splice_in:
      case request::action::splice_out: return splice_some(wanted);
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

void end_connection(handle socket) noexcept {
  int resets = 0;
  the_kernel.get_option(socket, SOL_SOCKET, SO_LINGER, resets);
  const sockaddr nowhere{AF_UNSPEC};
  if (resets == 0 || connect(number(socket), &nowhere, sizeof nowhere) != 0)
    shutdown(number(socket), SHUT_RDWR);
}

const io_backend* io_backend::find_current() noexcept {
  return dynamic_cast<io_backend*>(backend::find_current());
}

io_system& current_system() noexcept {
  const io_backend* const io = io_backend::find_current();
  return io != nullptr ? io->system() : kernel_system();
}

}  // namespace weft::detail
