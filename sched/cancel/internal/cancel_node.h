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

#include <array>
#include <atomic>
#include <cstdint>

#include <weft/sched/sync/intrusive_list.h>
#include <weft/sched/sync/spinlock.h>

namespace weft::detail {

class census;
class routine;

// Lets a G that starts children know that it is not cancelled, without listing its node. Each G has
// one of many counts, which its children share, and a cancel of any node of theirs adds to it.
// While the count stands still, the last answer holds. The cancels of other Gs seldom touch it.
class cancel_cache {
 public:
  cancel_cache() = default;
  cancel_cache(const cancel_cache& other) noexcept : word_(other.get()) {}
  cancel_cache& operator=(const cancel_cache& other) noexcept { return set(other.get()), *this; }
  ~cancel_cache() = default;

  // For a new G, with a number that those before it did not have.
  void begin(std::uint64_t serial) noexcept { set(serial % counts); }
  // From any thread, once the node is marked.
  void note_cancel() const noexcept { count().fetch_add(2 * counts, std::memory_order_release); }

  // What get() will give for as long as there is no such cancel. A new G's never gives it.
  [[nodiscard]] std::uint32_t current() const noexcept {
    return count().load(std::memory_order_acquire) | counts | get() % counts;
  }
  [[nodiscard]] std::uint32_t get() const noexcept { return word_.load(std::memory_order_relaxed); }
  void set(std::uint32_t word) noexcept { word_.store(word, std::memory_order_relaxed); }

 private:
  static constexpr std::uint32_t counts = 256;
  struct alignas(64) line {
    std::atomic<std::uint32_t> count;
  };
  static inline std::array<line, counts> lines;
  [[nodiscard]] std::atomic<std::uint32_t>& count() const noexcept {
    return lines[get() % counts].count;
  }

  std::atomic<std::uint32_t> word_{0};
};

class cancel_node : public list_link {
 public:
  // What the node is part of, which tells what G may wait directly under it.
  enum class role : std::uint8_t {
    group,   // none: a P's root, or the node of a when_all
    own,     // the routine whose `node` it is
    nested,  // the one that entered this nested_scope
    shield,  // the same
  };

  explicit cancel_node(role played = role::group) noexcept : role_(played) {}
  // Only a node that is not in use may be moved.
  cancel_node(cancel_node&& other) noexcept : role_(other.role_) {}
  cancel_node& operator=(cancel_node&&) = delete;
  ~cancel_node() = default;

  // A new node is opened in one of these ways.
  void open(cancel_node& parent) noexcept { parent_ = &parent; }
  void open_root() noexcept { state_.store(state::clear, std::memory_order_relaxed); }
  // These two also take a node that was used before.
  void open_nested(cancel_node& parent) noexcept {
    parent_ = &parent;
    state_.store(state::unknown, std::memory_order_relaxed);
  }
  void open_shield(cancel_node& parent) noexcept;

  // Null for a root.
  [[nodiscard]] cancel_node* parent() const noexcept { return parent_; }

  // Lists this node and its ancestors, cancelled or not.
  void make_findable() noexcept;

  void detach() noexcept {
    if (state_.load(std::memory_order_relaxed) != state::unknown) [[unlikely]]
      unlink();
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

  // The same answer for a G that will not park, and so need not be found.
  [[nodiscard]] bool cancelled(cancel_cache& known) noexcept {
    const std::uint32_t now = known.current();
    if (now == known.get()) [[likely]]
      return false;
    if (cancelled()) return true;
    known.set(now);
    return false;
  }

  // As cancelled(), but it waits for a cancel that another thread has begun further up.
  [[nodiscard]] bool cancelled_or_about_to_be() noexcept;

  // Whether it belongs to a G that was started directly under `scope`, or lies below one.
  [[nodiscard]] bool is_in_child_of(const cancel_node& scope) const noexcept;

 private:
  friend class census;
  enum class state : std::uint8_t { unknown, clear, cancelled };

  bool attach() noexcept;
  void unlink() noexcept;
  bool mark(routine**& last) noexcept;
  [[nodiscard]] routine* owner() const noexcept;

  cancel_node* parent_ = nullptr;
  intrusive_list<cancel_node> children_;
  std::atomic<state> state_{state::unknown};
  spinlock lock_;
  role role_;
  // Both are written under the parent's lock.
  bool attached_ : 1 = false;  // as listed(), but not rewritten when a sibling comes or goes
  bool findable_ : 1 = false;
  [[maybe_unused]] std::uint8_t unused_ : 6 = 0;  // so that one store sets the byte
};

}  // namespace weft::detail
