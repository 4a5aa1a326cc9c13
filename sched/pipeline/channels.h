// From a channel into a pipeline, and back. Neither starts a G.
//
// Errors, cancellation and threads: as in <weft/core/pipeline/pipeline.h>.
// Lifetimes: each keeps a handle of its own to the channel.
#pragma once

#include <concepts>
#include <utility>

#include <weft/core/async_generator.h>
#include <weft/core/pipeline/ends.h>
#include <weft/sched/channel.h>

namespace weft {

// What `from` receives, until it is closed and drained. It takes an item only when one is asked
// for, and never closes the channel. Cancellation: no item is lost.
template <yieldable T>
async_generator<T> from_channel(channel<T> from) {
  while (auto item = co_await from.recv()) co_yield std::move(*item);
}

enum class at_end : bool { close, leave_open };

namespace detail {

template <class T>
class channel_closer {
 public:
  explicit channel_closer(channel<T>* target) noexcept : target_(target) {}
  channel_closer(const channel_closer&) = delete;
  channel_closer& operator=(const channel_closer&) = delete;
  ~channel_closer() {
    if (target_ != nullptr) target_->close();
  }

 private:
  channel<T>* target_;
};

template <source Upstream, class T>
task<> send_all(Upstream upstream, channel<T> to, at_end then) {
  const channel_closer<T> closer(then == at_end::close ? &to : nullptr);
  co_await (pipeline(with_items<T>(std::move(upstream))) |
            for_each([&to](T&& item) { return to.send(std::move(item)); }));
}

}  // namespace detail

// An end: a task that sends each item. However it ends, it then closes the channel, unless told to
// leave it open for other senders. So receivers see only that the items stop: an error goes to
// whoever awaits this. If the channel is closed early, that is an error too.
template <yieldable T>
auto to_channel(channel<T> to, at_end then = at_end::close) {
  return stage([to = std::move(to), then](auto upstream) {
    return detail::send_all(std::move(upstream), to, then);
  });
}

}  // namespace weft
