#include <weft/sched/pipeline/internal/flow_control.h>

#include <algorithm>
#include <utility>

#include <weft/sched/sync/internal/fence.h>

namespace weft::detail {

bool flow_control::change::enlist() {
  watched_->other = this;
  std::uint64_t expected = seen_ * one_item;
  // Pairs with the acquire in wake_other().
  return !watched_->word.compare_exchange_strong(expected, expected | other_waits,
                                                 std::memory_order_acq_rel);
}

bool flow_control::change::withdraw() noexcept {
  return (watched_->word.fetch_and(~other_waits, std::memory_order_relaxed) & other_waits) != 0;
}

flow_control::flow_control(std::size_t capacity) noexcept
    : capacity_(std::min<std::uint64_t>(capacity, UINT64_MAX / 2)),
      most_pushes_(capacity_),
      few_(std::min<std::uint64_t>(capacity / 4, 16)) {}

bool flow_control::wake_other(side& mine) noexcept {
  if ((mine.word.fetch_and(~other_waits, std::memory_order_acquire) & other_waits) == 0)
    return false;
  mine.other->wake();
  return true;
}

// An item for which the consumer was waiting is as good as taken.
void flow_control::wake_consumer() noexcept {
  if (wake_other(pushed_)) most_pushes_ = pushes_ + capacity_;
}

bool flow_control::look_for_room() noexcept {
  takes_seen_ = taken_.word.load(std::memory_order_relaxed) / one_item;
  most_pushes_ = std::max(most_pushes_, takes_seen_ + capacity_);
  return pushes_ <= most_pushes_;
}

void flow_control::close() noexcept {
  pushed_.word.fetch_or(closed, std::memory_order_release);
  wake_other(pushed_);
}

std::uint64_t flow_control::look_for_items() noexcept {
  // Each look takes the cache line from a producer that is running, so let a batch gather.
  if (is_close_behind_) spin(32);
  const std::uint64_t word = pushed_.word.load(std::memory_order_acquire);
  const std::uint64_t added = word / one_item - std::exchange(pushes_seen_, word / one_item);
  is_close_behind_ = !std::exchange(has_waited_, false) && added != 0 && added < few_;
  saw_close_ = (word & closed) != 0;
  return available();
}

flow_control::change flow_control::wait_for_items() noexcept {
  has_waited_ = true;
  is_close_behind_ = false;
  return {pushed_, pushes_seen_, "a pipeline's next item"};
}

}  // namespace weft::detail
