// The cancellation tree. Each G has a node, and scopes, timeouts and when_alls add theirs. A G
// waits under its innermost node; cancelling a node cancels, for good, all that is or will be
// below.
//
// A node knows its parent from the start, but enters the parent's list only when something waits
// under it. A G that never waits therefore takes no lock here.
//
//   unknown --attach()--> clear --cancel()--> cancelled
//      \____________________cancel()_____________^
//
// Rules:
// 1. `clear` means that the node is listed in its parent, and so on up to a root. So one load tells
//    a waiting G that it is not cancelled and that a cancel would find it.
// 2. A node's lock guards its children's links. Locks are taken from the root down.
// 3. cancel() holds the locks on the path to the node that it is at. That keeps the node and its G
//    alive, because detach() needs one of them.
// 4. A node is detached after all its children.
// 5. A shield is a root to all of the above. It is listed in its parent only for dump() to find.
#pragma once

#include <atomic>
#include <cstdint>

#include <weft/sched/intrusive_list.h>
#include <weft/sched/spinlock.h>

namespace weft::detail {

class census;
class routine;

// How many nodes of the process were ever cancelled, doubled, plus one: so it is never zero.
alignas(64) inline std::atomic<std::uint32_t> cancel_count{1};

class cancel_node : public list_link {
 public:
  cancel_node() = default;
  // Only a node that is not in use may be moved.
  cancel_node(cancel_node&& /*other*/) noexcept {}
  cancel_node& operator=(cancel_node&&) = delete;
  ~cancel_node() = default;

  // `owner` is the G that may wait directly under this node, if any. No parent makes a root.
  void open(cancel_node* parent, routine* owner) noexcept {
    parent_ = parent;
    owner_ = owner;
    state_.store(parent != nullptr ? state::unknown : state::clear, std::memory_order_relaxed);
  }

  void open_shield(cancel_node& parent, routine& owner) noexcept;

  // Lists this node and its ancestors, cancelled or not.
  void make_findable() noexcept;

  void detach() noexcept {
    if (state_.load(std::memory_order_relaxed) != state::unknown) unlink();
  }

  // From any thread.
  void cancel() noexcept;

  // If not, a later cancel will interrupt the owner.
  [[nodiscard]] bool cancelled() noexcept {
    // Pairs with the release in mark().
    const state seen = state_.load(std::memory_order_acquire);
    if (seen == state::clear) [[likely]]
      return false;
    return seen == state::cancelled || attach();
  }

  // The same answer for a G that will not park, and so need not be found. It skips the tree if
  // nothing at all was cancelled since `checked`, which it updates. Zero means never checked.
  [[nodiscard]] bool cancelled_since(std::uint32_t& checked) noexcept {
    // Pairs with the release in mark().
    const std::uint32_t now = cancel_count.load(std::memory_order_acquire);
    if (now == checked) [[likely]]
      return false;
    if (cancelled()) return true;
    checked = now;
    return false;
  }

  // Whether it belongs to a G that was started directly under `scope`, or lies below one.
  [[nodiscard]] bool is_in_child_of(const cancel_node& scope) const noexcept;

 private:
  friend class census;
  enum class state : std::uint8_t { unknown, clear, cancelled };

  bool attach() noexcept;
  void unlink() noexcept;
  bool mark() noexcept;

  cancel_node* parent_ = nullptr;
  routine* owner_ = nullptr;
  intrusive_list<cancel_node> children_;
  std::atomic<state> state_{state::unknown};
  spinlock lock_;
  bool attached_ = false;  // as listed(), but not rewritten when a sibling comes or goes
  bool findable_ = false;  // guarded by the parent's lock, as that is
  bool shield_ = false;
};

}  // namespace weft::detail
