#include <weft/sched/internal/cancel_node.h>

#include <cassert>
#include <utility>

#include <weft/sched/internal/routine.h>

namespace weft::detail {

// Lists this node and its unknown ancestors, from the bottom up, and only then calls them clear
// (rule 1). Several descendants may be at it at once.
bool cancel_node::attach() noexcept {
  cancel_node* top = this;
  state above = state::unknown;
  for (;; top = top->parent_) {
    cancel_node& parent = *top->parent_;
    const spin_guard hold(parent.lock_);
    if (!top->attached_) {
      top->attached_ = true;
      parent.children_.push_back(*top);
    }
    above = parent.state_.load(std::memory_order_acquire);
    if (above != state::unknown) break;
  }
  if (above == state::cancelled) {
    top->cancel();
    return true;
  }
  bool found = false;
  for (cancel_node* each = this; each != top->parent_; each = each->parent_) {
    state seen = state::unknown;
    each->state_.compare_exchange_strong(seen, state::clear, std::memory_order_acq_rel);
    found = found || seen == state::cancelled;
  }
  return found;
}

void cancel_node::open_shield(cancel_node& parent, routine& owner) noexcept {
  open(nullptr, &owner);
  parent_ = &parent;
  parent.make_findable();
  const spin_guard hold(parent.lock_);
  shield_ = attached_ = findable_ = true;
  parent.children_.push_back(*this);
}

// A node that was cancelled before anything waited under it is not listed, and rule 1 ends there.
void cancel_node::make_findable() noexcept {
  for (cancel_node* each = this; each->parent_ != nullptr && each->cancelled();) {
    cancel_node& parent = *each->parent_;
    const spin_guard hold(parent.lock_);
    if (std::exchange(each->findable_, true)) return;
    if (!std::exchange(each->attached_, true)) parent.children_.push_back(*each);
    each = &parent;
  }
}

void cancel_node::unlink() noexcept {
  assert(children_.empty());
  if (attached_) {
    const spin_guard hold(parent_->lock_);
    parent_->children_.remove(*this);
    attached_ = findable_ = false;
  }
  // A cancel that began here may have woken the owner, and not yet let go of the node.
  if (state_.load(std::memory_order_relaxed) == state::cancelled) {
    const spin_guard hold(lock_);
  }
}

bool cancel_node::is_in_child_of(const cancel_node& scope) const noexcept {
  const cancel_node* each = this;
  while (each != nullptr && each->parent_ != &scope) each = each->parent_;
  return each != nullptr && each->owner_ != nullptr && each == &each->owner_->node;
}

// Returns with the lock held, unless the node was cancelled already.
bool cancel_node::mark() noexcept {
  lock_.lock();
  if (state_.exchange(state::cancelled, std::memory_order_acq_rel) == state::cancelled) {
    lock_.unlock();
    return false;
  }
  cancel_count.fetch_add(2, std::memory_order_release);
  if (owner_ != nullptr) owner_->interrupt();
  return true;
}

// Depth first, and without recursion: the tree may be a million deep.
void cancel_node::cancel() noexcept {
  if (!mark()) return;
  cancel_node* at = this;
  cancel_node* child = children_.front();
  for (;;) {
    if (child == nullptr) {
      cancel_node* const left = at;
      if (left == this) break;
      at = left->parent_;
      child = intrusive_list<cancel_node>::after(*left);
      left->lock_.unlock();
    } else if (!child->shield_ && child->mark()) {
      at = child;
      child = at->children_.front();
    } else {
      child = intrusive_list<cancel_node>::after(*child);
    }
  }
  lock_.unlock();
}

}  // namespace weft::detail
