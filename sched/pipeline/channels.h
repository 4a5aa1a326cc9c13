// From a channel into a pipeline, and back. Neither starts a G.
//
// Errors, cancellation and threads: as in <weft/core/pipeline/pipeline.h>.
// Lifetimes: each keeps a handle of its own to the channel.
#pragma once

#include <concepts>
#include <cstddef>
#include <utility>

#include <weft/core/async_generator.h>
#include <weft/core/pipeline/ends.h>
#include <weft/sched/channel/channel.h>

namespace weft {

// What `from` receives, until it is closed and drained; then it throws the channel's error, if
// there is one. It takes an item only when one is asked for, and never closes the channel.
//
// Items that later stages hold when the pipeline stops go back to the front of the channel, in
// order, even if it is full or closed. Those that a function has changed cannot: see
// <weft/core/pipeline/items_dropped.h>.
template <yieldable T>
async_generator<T> from_channel(channel<T> from) {
  const auto origin = detail::receipt::for_items<T>([from](T& item) {
    detail::channel_access::put_back(from, item);
    return std::size_t{0};
  });
  const detail::issuing receipts([&]() -> const detail::receipt& { return origin; });
  co_yield receipts;
  while (auto item = co_await from.recv()) co_yield std::move(*item);
}

enum class at_end : bool { close, leave_open };

namespace detail {

// Gives the failure of an operation, a cancellation included, in place of throwing it.
template <operation Op>
class failure_of {
 public:
  explicit failure_of(Op inner) : inner_(std::move(inner)) {}

  bool start(strand& self) { return inner_.start(self); }
  result<failure> finish() { return result<failure>(std::in_place, inner_.finish().failure()); }

 private:
  Op inner_;
};

// The channel of a to_channel(). If its task is dropped or never started, that is no clean end.
template <class T>
class channel_target {
 public:
  channel_target(channel<T> to, at_end then) noexcept : to_(std::move(to)), then_(then) {}
  channel_target(channel_target&& other) noexcept
      : to_(std::move(other.to_)), then_(std::exchange(other.then_, at_end::leave_open)) {}
  ~channel_target() { end(failure::cancellation()); }

  const channel<T>* operator->() const noexcept { return &to_; }
  void end(const failure& why) noexcept {
    if (std::exchange(then_, at_end::leave_open) == at_end::close) to_.close(why.exception());
  }

 private:
  channel<T> to_;
  at_end then_;
};

template <source Upstream, class T>
task<> send_all(Upstream upstream, channel_target<T> to) {
  unused_items unsent;
  failure errors;
  T* item = nullptr;
  try {
    for (;;) {
      while (!co_await one_turn([&](strand_turn& turn) {
        item = nullptr;
        item = upstream.pull(turn);
      })) {
      }
      if (item == nullptr) break;
      co_await to->send(std::move(*item));
    }
  } catch (...) {
    errors = failure::current();
    if (item != nullptr) unsent.keep(*item, receipt_of(upstream));
  }
  errors = co_await failure_of(close_and_report(upstream, std::move(errors)));
  unsent.hand_back();
  to.end(errors);
  if (errors) errors.raise();
}

}  // namespace detail

// An end: a task that sends each item, and then closes the channel. If the pipeline fails, is
// cancelled or never runs, it closes the channel with that error: see channel::close(). The error
// also goes to whoever awaits this. If the channel is closed early, that is an error too.
//
// With at_end::leave_open the channel is left to other senders however the pipeline ends, and
// whoever closes it is to pass on the error.
template <yieldable T>
auto to_channel(channel<T> to, at_end then = at_end::close) {
  return stage([to = std::move(to), then](auto upstream) {
    return detail::send_all(detail::with_items<T>(std::move(upstream)),
                            detail::channel_target<T>(to, then));
  });
}

}  // namespace weft
