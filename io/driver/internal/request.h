// What a poller is asked to do, in terms that io_uring, epoll and a simulation all understand.
#pragma once

#include <sys/socket.h>

#include <cstddef>
#include <cstdint>

namespace weft::detail {

class io_system;

// A socket or file of an io_system. Only that system, and its pollers, know what the number means.
enum class handle : int {};

class request {
 public:
  enum class action : std::uint8_t {
    receive,          // from a socket into `data`; gives a count
    send,             // to a socket from `data`; gives a count
    receive_message,  // `data` is a msghdr, as for recvmsg with MSG_TRUNC: a datagram's whole size
    send_message,     // `data` is a msghdr, as for sendmsg: a datagram, or several buffers
    read,             // as receive, from a pipe or a terminal
    write,            // as send, to a pipe or a terminal
    write_message,    // as send_message, to a pipe or a terminal
    splice_in,        // from a socket of the kernel's into the pipe whose handle is at `data`
    splice_out,       // from that pipe to such a socket
    accept,           // gives a handle; the peer's sockaddr goes to `data`, and its size to `size`
    readable,         // gives 0 or more; an end or an error counts as ready
    writable,         // the same
  };

  // A poller makes the call, and its P cannot be taken meanwhile.
  static constexpr std::uint32_t most_bytes = 1U << 20U;

  // On the poller's P, with a result or a negated errno. True asks for the request to be made
  // again, as it now stands. After false, the poller does not touch it.
  virtual bool complete(int outcome) noexcept = 0;

  // On the poller's P, before each attempt and before each wait: so that a request need have a
  // buffer only for the attempt. If it will not wait, it ends with -EAGAIN.
  virtual void prepare_attempt() noexcept {}
  virtual bool prepare_wait() noexcept { return true; }

  // A handle that is another library's may be closed as soon as its waiter has left, which is
  // before the poller hears of that. If this gives true, it stays open until release_target().
  virtual bool hold_target() noexcept { return true; }
  virtual void release_target() noexcept {}

  // The ring of a thread that has stalled may keep the handle's file open after it is closed.
  virtual void note_frozen_poll() noexcept {}

  [[nodiscard]] bool only_waits() const noexcept { return what >= action::readable; }
  [[nodiscard]] bool is_socket_transfer() const noexcept { return what <= action::send_message; }
  [[nodiscard]] bool is_input_transfer() const noexcept {
    return what == action::receive || what == action::receive_message || what == action::read;
  }
  [[nodiscard]] bool is_output() const noexcept {
    return what == action::send || what == action::send_message || what == action::write ||
           what == action::write_message || what == action::splice_out || what == action::writable;
  }

  // For the kernel's call, if it is a socket transfer.
  [[nodiscard]] int message_flags() const noexcept {
    if (is_output()) return MSG_DONTWAIT | MSG_NOSIGNAL | (more_follows ? MSG_MORE : 0);
    return MSG_DONTWAIT | (what == action::receive_message ? MSG_TRUNC : 0);
  }

  action what = action::receive;
  bool expect_wait = false;        // trying before the handle is ready would probably be wasted
  bool may_block = false;          // others share the handle, so it could not be made non-blocking
  bool on_own_connection = false;  // which nobody else has, so that shutting it down harms none
  bool more_follows = false;       // for a send: as MSG_MORE
  handle target{};
  // Whose handle that is. Subprocesses, standard streams and foreign descriptors are always the
  // kernel's, also in a simulation.
  io_system* owner = nullptr;
  void* data = nullptr;
  std::uint32_t size = 0;

 protected:
  request() = default;
  request(request&&) noexcept = default;
  ~request() = default;
};

// For io_system::attempt(), with no poller.
class immediate_request final : public request {
 public:
  immediate_request(io_system& system, handle on, action wanted, void* bytes = nullptr,
                    std::uint32_t count = 0) noexcept {
    what = wanted;
    target = on;
    owner = &system;
    data = bytes;
    size = count;
  }
  bool complete(int /*outcome*/) noexcept override { return false; }
};

}  // namespace weft::detail
