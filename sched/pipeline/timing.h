// The stages that keep time.
//
// Both go by now(), so in the simulator their time is virtual.
// Errors, cancellation, threads and lifetimes: as in <weft/core/pipeline/pipeline.h>. An item that
// is being held when the pipeline is cancelled goes back to its channel, if it came from one.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include <weft/core/pipeline/stages.h>
#include <weft/sched/channel/select.h>
#include <weft/sched/pipeline/internal/feeder.h>
#include <weft/sched/time/clock.h>
#include <weft/sched/time/sleep.h>

namespace weft {
namespace detail {

template <yieldable T>
async_generator<std::vector<T>> batches(conveyor<T>& from, std::size_t size, duration delay) {
  const auto& items = from.queue;
  std::vector<T> batch;
  receipt_list receipts;
  receipt of_all;
  const auto add = [&](typename conveyor<T>::entry& got) {
    const receipt origin = got.take_receipt();
    batch.push_back(std::move(got.item));
    receipts.add(batch.size() - 1, origin);
  };
  const issuing issuer(
      [&]() -> const receipt& { return of_all = receipts.for_all<std::vector<T>>(); });
  co_yield issuer;

  while (auto first = co_await items.recv()) {
    const time_point due = delay.after(now());
    add(*first);
    try {
      while (batch.size() < size) {
        auto winner = co_await select(items.recv(), sleep(due));
        auto* const item = std::get_if<0>(&winner);
        if (item == nullptr || !*item) break;
        add(**item);
      }
    } catch (...) {
      from.left.keep(batch, issuer.issue(), leftovers::with_consumer);
      throw;
    }
    // Counted once, so that a fast source cannot keep a batch open.
    for (std::size_t queued = std::min(items.size(), size - batch.size()); queued > 0; --queued)
      if (auto item = items.try_recv()) add(*item);
    co_yield std::exchange(batch, {});
    receipts.clear();
  }
}

class pace {
 public:
  explicit pace(duration interval) noexcept : interval_(interval) {}

  task<bool> operator()(const auto& /*item*/) { return wait_for_turn(); }

 private:
  task<bool> wait_for_turn() {
    if (now() < earliest_) co_await sleep(earliest_);
    earliest_ = interval_.after(now());
    co_return true;
  }

  duration interval_;
  time_point earliest_ = time_point::min();
};

}  // namespace detail

// std::vectors of `size` items; or of fewer, once `delay` has passed since the first of them was
// taken. None is empty. It is a concurrent stage, which runs up to one batch
// ahead: see <weft/sched/pipeline/concurrent.h>. Throws std::invalid_argument if `size` is below 1.
auto batch(std::integral auto size, duration delay) {
  return detail::concurrent_stage([size = detail::at_least(1, size, "batch: the size"),
                                   delay]<class T>(async_generator<T> input) {
    // `size` may be huge, to batch by time alone.
    const auto out = std::make_shared<detail::conveyor<T>>(std::min<std::size_t>(size, 1024));
    return detail::start_feeder(detail::pump(std::move(input), *out), out,
                                detail::batches(*out, size, delay));
  });
}

// The items, at least `interval` apart. The first is not delayed, none is dropped, and time spent
// idle earns no burst. It starts no G.
inline auto throttle(duration interval) { return filter(detail::pace(interval)); }

}  // namespace weft
