// channel<T>: a queue from any number of senders to any number of receivers, be they tasks, fibers
// or plain threads. It is a handle: copies are the same channel.
//
//   weft::channel<job> jobs(64);
//   co_await jobs.send(std::move(next));
//   while (std::optional<job> got = co_await jobs.recv()) work_on(*got);
//
// With no capacity a send waits for its receiver; with `unbounded` it never waits. Values arrive in
// order, and waiting Gs are served oldest first. send() and recv() are arms of select().
//
// Closing: buffered values still arrive, and then recv() gives nothing, or throws the error that
// close() was given. A send, also one that is waiting, throws channel_closed. Dropping a handle
// does not close.
// Cancellation: throws `cancelled`, with nothing sent or received. After any send that failed,
// `send(std::move(x))` has left x as it was.
// Errors: if moving a T into the channel throws, the send fails with that exception, and so does
// the receive that it met on an unbuffered channel. If moving it out throws, the receive fails and
// the value is the next in the channel. T's constructors and destructor may use the channel.
// Threads: any member may be called from any G or thread, but not while that handle is assigned to.
// Lifetimes: an operation may outlive the expression that makes it, as in `go(ch.send(make()))`. A
// send then takes its value along when that expression ends, and if it fails, unsent() has it. An
// operation borrows its channel until it is moved, and from then on keeps it alive.
// Misuse: a negative capacity, or using a moved-from handle, throws std::logic_error.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <optional>
#include <system_error>
#include <type_traits>
#include <utility>

#include <weft/core/internal/misuse.h>
#include <weft/sched/channel/internal/channel_operations.h>

#if __has_cpp_attribute(clang::lifetimebound)
#define WEFT_BORROWED [[clang::lifetimebound]]
#else
#define WEFT_BORROWED
#endif

namespace weft {

namespace detail {
struct channel_access {
  // See put_back().
  template <class Channel>
  static void put_back(const Channel& into, typename Channel::value_type& value) {
    detail::put_back(into.core(), value);
  }
};
}  // namespace detail

// A capacity that is never reached.
inline constexpr std::size_t unbounded = PTRDIFF_MAX;

// What a send on a closed channel throws. Its code equals std::errc::broken_pipe.
class channel_closed : public std::system_error {
 public:
  channel_closed()
      : std::system_error(std::make_error_code(std::errc::broken_pipe),
                          "weft::channel: send on a closed channel") {}
};

// True if the value was sent. If not, it tells why.
class [[nodiscard]] try_send_result {
 public:
  enum class status : std::uint8_t { sent, full, closed };
  explicit try_send_result(status what) noexcept : what_(what) {}

  explicit operator bool() const noexcept { return what_ == status::sent; }
  [[nodiscard]] bool full() const noexcept { return what_ == status::full; }
  [[nodiscard]] bool closed() const noexcept { return what_ == status::closed; }

 private:
  status what_;
};

// The value, or why there is none.
template <std::move_constructible T>
class [[nodiscard]] try_recv_result : public std::optional<T> {
 public:
  try_recv_result() noexcept : closed_(true) {}
  explicit try_recv_result(std::nullopt_t /*empty*/) noexcept {}
  try_recv_result(std::in_place_t tag, T&& value) : std::optional<T>(tag, std::move(value)) {}

  // There is nothing now, but more may come.
  [[nodiscard]] bool empty() const noexcept { return !this->has_value() && !closed_; }
  // The channel is closed and drained.
  [[nodiscard]] bool closed() const noexcept { return closed_; }

 private:
  bool closed_ = false;
};

// T must be movable. It may be incomplete where a channel is only declared.
template <class T>
  requires std::is_object_v<T> && std::same_as<T, std::decay_t<T>>
class channel {
 public:
  using value_type = T;

  channel() : channel(0) {}
  explicit channel(std::size_t capacity) : core_(make_core(capacity)) {}

  channel(const channel& other) noexcept : core_(other.core_) {
    if (core_ != nullptr) core_->add_handle();
  }
  channel(channel&& other) noexcept : core_(std::exchange(other.core_, nullptr)) {}
  channel& operator=(channel other) noexcept {
    std::swap(core_, other.core_);
    return *this;
  }
  ~channel() {
    if (core_ != nullptr) core_->drop_handle();
  }

  // Until the end of the calling expression, moves from `value` only if the send takes effect.
  auto send(detail::loan_of<T>&& value) const WEFT_BORROWED
    requires(!detail::flat<T>)
  {
    return detail::send_operation<T, detail::borrowed_value>(core(), value);
  }
  // Sends a copy, or what `value` converts to. The default is for a braced list.
  template <std::convertible_to<T> Value = T &&>
    requires(!std::same_as<Value, T> || detail::flat<T>)
  auto send(Value&& value) const WEFT_BORROWED {
    return detail::send_operation<T, T>(core(), std::forward<Value>(value));
  }
  auto send(...) const WEFT_MISUSE(
      "the value must convert to the channel's type; if it cannot be copied, std::move it");

  // Gives a std::optional<T>, which is empty once the channel is closed and drained.
  auto recv() const WEFT_BORROWED { return detail::recv_operation<T>(core()); }

  // These never wait, and need no G. On an unbuffered channel they need a G that is waiting.
  template <std::convertible_to<T> Value = T>
  try_send_result try_send(Value&& value) const {
    using status = try_send_result::status;
    using held = std::conditional_t<std::same_as<Value, T> && !detail::flat<T>, T&&, T>;
    detail::send_operation<T, held> sending(core(), std::forward<Value>(value));
    if (!sending.poll()) return try_send_result(status::full);
    return try_send_result(sending.was_sent() ? status::sent : status::closed);
  }
  auto try_send(...) const WEFT_MISUSE(
      "the value must convert to the channel's type; if it cannot be copied, std::move it");
  auto try_recv() const {
    auto receiving = recv();
    if (!receiving.poll()) return try_recv_result<T>(std::nullopt);
    return receiving.template take<try_recv_result<T>>();
  }

  // Wakes every G that waits on it. Only the first call has an effect.
  //
  // With an error, each receive after the buffered values throws that, try_recv() included. If it
  // is `cancelled`, generator_exit or greenlet_exit, they throw a std::system_error with
  // operation_canceled; but a recv() that is cancelled along with the sender throws `cancelled`.
  void close(const std::exception_ptr& error = nullptr) const { core().close(error); }

  // By the time that these two return, another thread may have changed the answer.
  [[nodiscard]] bool closed() const { return core().closed(); }
  [[nodiscard]] std::size_t size() const { return core().size(); }

  [[nodiscard]] std::size_t capacity() const { return core().capacity(); }

  // Whether two handles are the same channel.
  friend bool operator==(const channel&, const channel&) = default;

 private:
  friend detail::channel_access;

  static detail::channel_core* make_core(std::size_t capacity) {
    return new detail::channel_core(capacity, detail::flat<T> ? sizeof(T) : 0);
  }

  [[nodiscard]] detail::channel_core& core() const {
    if (core_ == nullptr) [[unlikely]]
      detail::throw_misuse("weft::channel: the handle was moved from");
    return *core_;
  }

  detail::channel_core* core_;
};

}  // namespace weft

#undef WEFT_BORROWED
