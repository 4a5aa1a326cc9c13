#include <weft/sched/cancel/internal/cancel_node.h>

#include <cassert>
#include <cstddef>
#include <utility>

#include <weft/sched/executor/internal/routine.h>
#include <weft/sched/sync/internal/backoff.h>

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

void cancel_node::open_shield(cancel_node& parent) noexcept {
  open_root();
  parent_ = &parent;
  role_ = role::shield;
  parent.make_findable();
  const spin_guard hold(parent.lock_);
  attached_ = findable_ = true;
  parent.children_.push_back(*this);
}

// A node that was cancelled before anything waited under it is not listed, and rule 1 ends there.
void cancel_node::make_findable() noexcept {
  for (cancel_node* each = this; each->parent_ != nullptr && each->cancelled();) {
    cancel_node& parent = *each->parent_;
    const spin_guard hold(parent.lock_);
    if (each->findable_) return;
    if (!each->attached_) parent.children_.push_back(*each);
    each->attached_ = each->findable_ = true;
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

bool cancel_node::cancelled_or_about_to_be() noexcept {
  const cancel_node* each = this;
  while (each->state_.load(std::memory_order_acquire) != state::cancelled) {
    if (each->parent_ == nullptr || each->role_ == role::shield) return false;
    each = each->parent_;
  }
  for (backoff waiting; !cancelled();) waiting.pause();
  return true;
}

bool cancel_node::is_in_child_of(const cancel_node& scope) const noexcept {
  const cancel_node* each = this;
  while (each != nullptr && each->parent_ != &scope) each = each->parent_;
  return each != nullptr && each->role_ == role::own;
}

// Working it out, rather than keeping a pointer, is a word less in every G.
routine* cancel_node::owner() const noexcept {
  if (role_ == role::group) return nullptr;
  if (role_ != role::own) return &static_cast<const nested_scope*>(this)->self();
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Winvalid-offsetof"  // the ABI defines it without virtual bases
  constexpr std::size_t offset = offsetof(routine, node);
#pragma GCC diagnostic pop
  return reinterpret_cast<routine*>(reinterpret_cast<std::uintptr_t>(this) - offset);
}

// Returns with the lock held, unless the node was cancelled already. A G that has to be queued is
// linked at `last`.
bool cancel_node::mark(routine**& last) noexcept {
  lock_.lock();
  if (state_.exchange(state::cancelled, std::memory_order_acq_rel) == state::cancelled) {
    lock_.unlock();
    return false;
  }
  routine* const below = owner();
  if (below != nullptr) below->cancels.note_cancel();
  if (below == nullptr && parent_ != nullptr) parent_->owner()->cancels.note_cancel();
  if (below != nullptr && below->state.interrupt()) *std::exchange(last, &below->next) = below;
  return true;
}

// Depth first, and without recursion: the tree may be a million deep. Queueing a G may wake a
// thread, so that waits until every lock is free.
void cancel_node::cancel() noexcept {
  routine* recalled = nullptr;
  routine** last = &recalled;
  if (!mark(last)) return;
  cancel_node* at = this;
  cancel_node* child = children_.front();
  for (;;) {
    if (child == nullptr) {
      cancel_node* const left = at;
      if (left == this) break;
      at = left->parent_;
      child = intrusive_list<cancel_node>::after(*left);
      left->lock_.unlock();
    } else if (child->role_ != role::shield && child->mark(last)) {
      at = child;
      child = at->children_.front();
    } else {
      child = intrusive_list<cancel_node>::after(*child);
    }
  }
  lock_.unlock();
  *last = nullptr;
  while (recalled != nullptr) ready(*std::exchange(recalled, recalled->next));
}

}  // namespace weft::detail
