// What TCP and Unix listeners share: accept() and serve(). <weft/io/net/socket.h> has errors,
// threads, lifetimes, closing and options.
#pragma once

#include <chrono>
#include <concepts>
#include <cstddef>
#include <functional>
#include <optional>
#include <utility>

#include <weft/core/internal/misuse.h>
#include <weft/core/task/task.h>
#include <weft/io/net/internal/listener_gate.h>
#include <weft/io/net/socket.h>
#include <weft/sched/sync/event.h>
#include <weft/sched/time/clock.h>

namespace weft {

class tcp_stream;

struct serve_options {
  // With this many handlers running, further clients wait in the kernel's queue. By default all
  // the servers of the process together stop at two fifths of its limit on descriptors, so
  // that each handler can open one more. Zero throws std::invalid_argument.
  std::optional<std::size_t> max_connections;

  // How long handlers may go on after serve() is cancelled. By default it is 10 seconds for a
  // handler that takes `draining`, and none for one that cannot know that it should finish.
  std::optional<duration> drain_timeout;

  // Leaves the listener open when serve() is cancelled, with new clients in its queue: for a
  // program that serves it again. A drain timeout of zero does so too, since nobody could be
  // answered.
  bool keep_listening = false;

  // Called about once a second, by the G that accepts, while clients wait because the default limit
  // on connections has been reached. It is the time to close those that are idle.
  std::function<void()> on_full;

  // Called once, when `draining` has been set. It must not throw.
  std::function<void()> on_drain;
};

template <class Handler, class... Arguments>
concept handler_of = std::invocable<Handler&, Arguments...> &&
                     awaitable<std::invoke_result_t<Handler&, Arguments...>>;

template <class Handler, class Stream = tcp_stream>
concept connection_handler = handler_of<Handler, Stream> || handler_of<Handler, Stream, event&>;

namespace detail {

class acceptance : public io_operation {
 public:
  explicit acceptance(endpoint_ref on);

 protected:
  acceptance(acceptance&&) noexcept = default;
  ~acceptance() = default;
  result<endpoint_owner> conclude();
  // Makes one call that does not wait. False if it found no sound connection.
  bool try_once() noexcept;
  int attempt_pinned() noexcept;

 private:
  bool enlist() final;
  void prepare_attempt() noexcept final;
  bool progress(int outcome) noexcept final;

  address peer_;
};

using erased_handler = std::function<task<>(endpoint_owner, event&)>;
task<> serve_each(endpoint_ref on, listener_gate gate, const erased_handler& handler,
                  serve_options settings);

}  // namespace detail

template <std::constructible_from<detail::endpoint_owner> Stream>
class [[nodiscard("it must be awaited")]] basic_accept_operation final : public detail::acceptance {
 public:
  using acceptance::acceptance;
  result<Stream> finish() {
    result<detail::endpoint_owner> accepted = conclude();
    if (!accepted) return std::move(accepted).failure();
    return result<Stream>(std::in_place, std::move(accepted).value());
  }
};

template <std::constructible_from<detail::endpoint_owner> Stream>
class listener : public socket_base {
 public:
  // Cancellation: no connection is lost; if one had come, it gives it.
  basic_accept_operation<Stream> accept() {
    gate_.note_use(*shared());
    return basic_accept_operation<Stream>(shared());
  }

  // Runs `handler(stream)` or `handler(stream, event& draining)` as a G for each connection,
  // several at once, until it is cancelled. A handler's error goes to options::on_error, and the
  // rest go on. When descriptors or memory run out it reports that once, and tries again at growing
  // intervals of up to a second. After close() it waits for the handlers and returns.
  //
  // Cancellation: it has new clients refused, sets `draining`, starts handlers for the clients that
  // had connected already, and closes the listener; but see keep_listening. It waits for the
  // handlers, which it cancels at the drain timeout. Then it throws `cancelled`.
  // Threads: the handler is called on several threads at once, for different connections.
  // Lifetimes: the task owns the handler. `draining` outlives every call of it.
  template <connection_handler<Stream> Handler>
  task<> serve(Handler handler, serve_options settings = {}) {
    return own_and_serve(shared(), gate_, std::move(handler), std::move(settings));
  }
  task<> serve(...) WEFT_MISUSE(
      "a handler takes the stream by value, then optionally a weft::event&, and returns a "
      "weft::task<>. Let a lambda capture anything else");

 protected:
  listener() = default;
  explicit listener(detail::endpoint_owner bound)
      : socket_base(std::move(bound)), gate_(detail::listener_gate::make()) {}
  listener(listener&&) noexcept = default;
  listener& operator=(listener&&) noexcept = default;
  ~listener() = default;

 private:
  template <connection_handler<Stream> Handler>
  static task<> own_and_serve(detail::endpoint_ref on, detail::listener_gate gate, Handler handler,
                              serve_options settings) {
    constexpr bool drains = !handler_of<Handler, Stream>;
    if (!settings.drain_timeout) settings.drain_timeout = std::chrono::seconds(drains ? 10 : 0);
    const detail::erased_handler erased = [&handler](detail::endpoint_owner peer,
                                                     [[maybe_unused]] event& draining) -> task<> {
      if constexpr (drains)
        co_await std::invoke(handler, Stream(std::move(peer)), draining);
      else
        co_await std::invoke(handler, Stream(std::move(peer)));
    };
    co_await detail::serve_each(std::move(on), std::move(gate), erased, std::move(settings));
  }

  detail::listener_gate gate_;
};

}  // namespace weft
