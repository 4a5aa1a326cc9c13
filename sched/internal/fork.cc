#include <weft/sched/internal/fork.h>

namespace weft::detail {

void fork_group::child_ended(const failure& why) noexcept {
  if (why) {
    failure copy = why;
    const spin_guard hold(lock_);
    failure_.merge(std::move(copy));
  }
  node_.cancel();
}

routine* forked::retire() noexcept {
  node.detach();
  if (sibling_ != nullptr && take_child_back(*sibling_)) {
    sibling_->weight_ += weight_;
    return sibling_;
  }
  routine* const parent = group_->parent_;
  const std::size_t weight = weight_;
  // Pairs with the other children's. Unless this one is the last, it may be gone right after.
  if (weight != group_->size_ &&
      group_->pending_.fetch_sub(weight, std::memory_order_acq_rel) != weight)
    return nullptr;
  // A G that forks in a loop lets the others have a turn.
  if (parent->spend()) [[unlikely]] {
    parent->paused = pause::yield;
    parent->recall();
  }
  return parent;
}

}  // namespace weft::detail
