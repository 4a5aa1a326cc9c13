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
#include <optional>
#include <utility>
#include <vector>

#include <weft/core/pipeline/stages.h>
#include <weft/sched/cancel/timeout.h>
#include <weft/sched/pipeline/internal/feeder.h>
#include <weft/sched/pipeline/internal/item_queue.h>
#include <weft/sched/time/clock.h>
#include <weft/sched/time/sleep.h>

namespace weft {
namespace detail {

// The conveyor of batch(). The consumer gathers each batch from a queue.
template <yieldable T>
class batcher {
  // Waits for an item, but no longer than the batch may. The time's end is no error.
  class waiting {
   public:
    waiting(time_point until, flow_control::change items) : inner_(until, std::move(items)) {}
    bool start(strand& self) { return inner_.start(self); }
    result<> finish() {
      result<> outcome = inner_.finish();
      return outcome.failure().is_cancellation() ? std::move(outcome) : result<>();
    }

   private:
    timeout_operation<flow_control::change> inner_;
  };

 public:
  using item_type = std::vector<T>;

  // `size` may be huge, to batch by time alone.
  batcher(std::size_t size, duration delay)
      : queue_(std::min<std::size_t>(size, 1024)), size_(size), delay_(delay) {}

  item_type* take() {
    if (std::exchange(was_given_, false)) {
      batch_.clear();
      receipts_.clear();
      due_.reset();
    }
    // Only those that have come by now, so that a fast source cannot keep a batch open.
    queue_.take_some(size_ - batch_.size(), [this](T& item) {
      if (batch_.empty()) batch_.reserve(last_size_);
      batch_.push_back(std::move(item));
      receipts_.add(batch_.size() - 1, queue_.item_receipt());
    });
    if (batch_.empty() || (batch_.size() < size_ && !queue_.is_drained() && !is_due()))
      return nullptr;
    was_given_ = true;
    last_size_ = batch_.size();
    return &batch_;
  }
  const receipt& item_receipt() { return of_all_ = receipts_.for_all<item_type>(); }
  [[nodiscard]] bool is_drained() const noexcept { return queue_.is_drained(); }
  waiting wait() { return {due_.value_or(time_point::max()), queue_.wait()}; }
  void keep_unused(unused_items& all) {
    if (!was_given_) all.keep(batch_, item_receipt());
    queue_.keep_unused(all);
  }
  void close() noexcept { queue_.close(); }

  task<> fill_from(feeder_input<T> input) { return queue_.fill_from(std::move(input)); }

 private:
  bool is_due() {
    const time_point present = now();
    if (!due_) due_ = delay_.after(present);
    return present >= *due_;
  }

  item_queue<T> queue_;
  const std::size_t size_;
  const duration delay_;
  item_type batch_;
  receipt_list receipts_;
  receipt of_all_;
  std::optional<time_point> due_;
  std::size_t last_size_ = 0;
  bool was_given_ = false;
};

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
                                   delay]<class T>(detail::feeder_input<T> input) {
    const auto out = std::make_shared<detail::batcher<T>>(size, delay);
    return detail::start_feeder(out->fill_from(std::move(input)), out);
  });
}

// The items, at least `interval` apart. The first is not delayed, none is dropped, and time spent
// idle earns no burst. It starts no G.
inline auto throttle(duration interval) { return filter(detail::pace(interval)); }

}  // namespace weft
