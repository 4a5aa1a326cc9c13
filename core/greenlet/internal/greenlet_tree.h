// The state behind greenlet handles.
//
// A tree has one owner, a thread or a G, and only the owner touches it, with these exceptions:
//
//   1. Anyone may count handles, and read `stage`, `entrance`, `owner` and the gate but `current`.
//   2. The owner writes `parent` under `lock`, so that others may read it under `lock`.
//   3. `dropped` and `closed` are guarded by `lock`. So is opening the gate; anyone may shut it.
//
// A switch counts no handles. Instead, the count never reaches zero: whoever holds the last handle
// either frees the greenlet, or if that is not theirs to do now (it is running, or belongs to
// another owner) moves that very handle to `dropped`, for the owner to drop again later. So the
// owner may always make a new handle to a greenlet that is running or paused.
//
// Every greenlet holds its parent, and so the root, which is the tree.
#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>

#include <weft/core/greenlet.h>
#include <weft/core/task/strand.h>

namespace weft::detail {

struct greenlet_tree;

enum class life : std::uint8_t { unstarted, live, dead };

struct greenlet_state : greenlet_base, cached {
  [[nodiscard]] bool is(life wanted) const noexcept {
    return stage.load(std::memory_order_relaxed) == wanted;
  }
  [[nodiscard]] bool is_or_descends_from(const greenlet_state& other) const noexcept;

  greenlet_tree* tree = nullptr;
  std::atomic<life> stage = life::unstarted;
  // It outlived its last handle, which the tree keeps until it closes.
  bool kept = false;
  std::atomic<std::size_t> handles = 1;
  greenlet_state* parent = nullptr;

  std::unique_ptr<any_body> body;
  stack_request request{};
  stack* own_stack = nullptr;

  // Neighbours among the tree's greenlets that are not dead.
  greenlet_state* older = nullptr;
  greenlet_state* newer = nullptr;
  greenlet_state* next_dropped = nullptr;
};

// What a switch delivers: the exception if there is one, or else the value.
struct message {
  value payload;
  std::exception_ptr exception;
};

inline greenlet_state* state_of(greenlet_base* base) noexcept {
  return static_cast<greenlet_state*>(base);
}

struct greenlet_tree : greenlet_state {
  // That of the caller, which is made on first use.
  WEFT_PER_THREAD static greenlet_tree& mine();
  [[nodiscard]] WEFT_PER_THREAD bool is_mine() const noexcept;

  [[nodiscard]] greenlet_state* current() const noexcept {
    return static_cast<greenlet_state*>(simple.current);
  }

  [[nodiscard]] bool has_detours() const noexcept {
    return trace || dropped.load(std::memory_order_relaxed) != nullptr;
  }
  // Opens it for this thread, unless there are detours.
  void try_to_open_gate() noexcept;
  void shut_gate() noexcept { simple.open_on.store(&gate::no_thread, std::memory_order_relaxed); }

  void mark_live(greenlet_state& started) noexcept;
  void enlist(greenlet_state& added) noexcept;
  void mark_dead(greenlet_state& ended) noexcept;
  // Takes over one handle, and returns the one to the former parent.
  greenlet exchange_parent(greenlet_state& child, greenlet adopter) noexcept;
  // Drops the handles in `dropped`. It runs users' code, which may switch.
  void collect_dropped() noexcept;

  // The strand; for a thread the tree itself; and once it is closed, neither.
  std::atomic<const void*> owner = nullptr;
  gate simple;

  // The switch under way, unless it is the simple case.
  greenlet_state* origin = nullptr;
  message in_transit;

  // Shared, so that one can replace itself while it runs.
  std::shared_ptr<const greenlet::trace_function> trace;
  greenlet_state* newest = nullptr;

  std::mutex lock;
  std::atomic<greenlet_state*> dropped = nullptr;  // atomic, so that the owner may peek
  bool closed = false;
};

struct greenlet_access {
  static greenlet adopt(greenlet_state* state) noexcept {
    greenlet handle;
    handle.state_ = state;
    return handle;
  }
  static greenlet share(greenlet_state* state) noexcept {
    if (state != nullptr) retain(*state);
    return adopt(state);
  }
  static greenlet_state* surrender(greenlet handle) noexcept {
    return state_of(std::exchange(handle.state_, nullptr));
  }
};

// Throws greenlet_error, unless `state` is in the caller's tree. `what` names the operation.
greenlet_state& require_mine(greenlet_base* handle, const char* what);

// A switch within the caller's tree, in full generality.
value transfer(greenlet_state& target, message&& sent);

void report_unraisable(const std::exception_ptr& exception) noexcept;

}  // namespace weft::detail
