// How trees and their greenlets begin and end. The rules are in the header.
#include <weft/core/greenlet/internal/greenlet_tree.h>

#include <utility>

#include <weft/core/task/errors.h>

namespace weft::detail {

constinit exception_state gate::no_thread;
constinit gate gate::never_open;

namespace {

// The tree of this thread itself, as opposed to those of the Gs that it runs.
constinit thread_local greenlet_tree* thread_tree = nullptr;

// Throws greenlet_exit in a paused greenlet. Meanwhile the caller is its parent, so that control
// comes back here, whether it ends or switches to its parent.
void unwind(greenlet_state& victim) noexcept {
  greenlet_tree& tree = *victim.tree;
  greenlet_state* const dropper = tree.current();
  greenlet_state* const former =
      greenlet_access::surrender(tree.exchange_parent(victim, greenlet_access::share(dropper)));
  try {
    transfer(victim, {.exception = std::make_exception_ptr(greenlet_exit{})});
  } catch (
      const cancelled&) {  // NOLINT(bugprone-empty-catch): the G gets it again at its next wait
  } catch (...) {
    report_unraisable(std::current_exception());
  }
  greenlet former_parent = greenlet_access::adopt(former);
  if (victim.parent == dropper && !former->is_or_descends_from(victim))
    tree.exchange_parent(victim, std::move(former_parent));
}

void report_refusal(const char* what) noexcept {
  report_unraisable(std::make_exception_ptr(greenlet_error(what)));
}

// False if the tree is closed.
bool leave_for_owner(greenlet_state& state) noexcept {
  greenlet_tree& tree = *state.tree;
  const std::scoped_lock lock(tree.lock);
  if (tree.closed) return false;
  state.next_dropped = tree.dropped.exchange(&state, std::memory_order_relaxed);
  tree.shut_gate();
  return true;
}

// Pairs with the decrement in release().
bool has_one_handle(const greenlet_state& state) noexcept {
  return state.handles.load(std::memory_order_acquire) == 1;
}

// Deals with what seemed to be the last handle. Returns a handle that is to be dropped next.
greenlet_state* drop_last(greenlet_state& state) noexcept {
  greenlet_tree& tree = *state.tree;
  if (&state == &tree) {
    delete &tree;
    return nullptr;
  }
  if (!tree.is_mine() || &state == tree.current()) {
    if (leave_for_owner(state) || !state.is(life::dead)) return nullptr;
    // It may have stored a new handle while the tree closed.
    if (!has_one_handle(state)) return &state;
  } else if (state.is(life::live)) {
    unwind(state);
    if (state.is(life::dead) || !has_one_handle(state)) return &state;
    state.kept = true;
    report_refusal(
        "weft::greenlet: one that was dropped caught greenlet_exit and switched away; it stays "
        "paused until its thread or G ends");
    return nullptr;
  } else if (state.is(life::unstarted)) {
    tree.mark_dead(state);
  }
  greenlet_state* const parent = state.parent;
  delete &state;
  return parent;
}

// Others may point into its stack, whose destructors have not run. So that is never freed.
void abandon(greenlet_state& stubborn) noexcept {
  // Tells leak checkers that this is on purpose.
  static constinit std::atomic<greenlet_state*> abandoned = nullptr;
  stubborn.tree->mark_dead(stubborn);
  retain(stubborn);
  stubborn.older = abandoned.exchange(&stubborn, std::memory_order_relaxed);
  report_refusal(
      "weft::greenlet: one would not end with its thread or G, but caught greenlet_exit and "
      "switched away; its stack is abandoned");
}

void end_with_tree(greenlet_state& state) noexcept {
  const greenlet held = greenlet_access::share(&state);
  if (state.is(life::unstarted)) {
    state.tree->mark_dead(state);
    state.body.reset();
    return;
  }
  // The first may be lost on one that is paused in a destructor, dropping another.
  for (int tries = 0; tries < 2 && state.is(life::live); ++tries) unwind(state);
  if (state.is(life::live)) abandon(state);
}

// Holds the root for the thread or G, and closes the tree when that ends.
struct anchor final : local {
  static constexpr char key = 0;
  anchor() : local(&key) {}

  void close() noexcept override {
    // Otherwise a greenlet or a G has called exit(), which unwinds no stack.
    if (!tree->is_mine() || tree->current() != tree) return;
    while (!try_to_close()) {
      tree->collect_dropped();
      // Newest first, as with objects on a stack: a child may be using its creator's locals.
      if (tree->newest != nullptr) end_with_tree(*tree->newest);
      if (tree->newest == nullptr) greenlet::set_trace(nullptr);
    }
    forget_thread_tree();
    release(std::exchange(tree, nullptr));
  }

  [[nodiscard]] bool try_to_close() const noexcept {
    const std::scoped_lock lock(tree->lock);
    if (tree->newest != nullptr || tree->has_detours()) return false;
    tree->shut_gate();
    tree->closed = true;
    tree->stage.store(life::dead, std::memory_order_relaxed);
    tree->owner.store(&key, std::memory_order_relaxed);
    return true;
  }

  WEFT_PER_THREAD void forget_thread_tree() const noexcept {
    WEFT_THIS_THREAD();
    if (thread_tree == tree) thread_tree = nullptr;
  }

  greenlet_tree* tree = nullptr;
};

}  // namespace

void retain(greenlet_base& state) noexcept {
  state_of(&state)->handles.fetch_add(1, std::memory_order_relaxed);
}

void release(greenlet_base* handle) noexcept {
  greenlet_state* state = state_of(handle);
  while (state != nullptr) {
    // Each decrement pairs with the load that finds the last handle.
    std::size_t count = state->handles.load(std::memory_order_acquire);
    while (count > 1)
      if (state->handles.compare_exchange_weak(count, count - 1, std::memory_order_acq_rel)) return;
    state = drop_last(*state);
  }
}

bool greenlet_state::is_or_descends_from(const greenlet_state& other) const noexcept {
  const greenlet_state* each = this;
  while (each != nullptr && each != &other) each = each->parent;
  return each != nullptr;
}

greenlet_tree& greenlet_tree::mine() {
  WEFT_THIS_THREAD();
  locals& of_owner = current_locals();
  const auto* found = static_cast<anchor*>(of_owner.find(&anchor::key));
  if (found != nullptr && found->tree != nullptr) return *found->tree;

  auto added = std::make_unique<anchor>();
  auto* made = added->tree = new greenlet_tree;
  of_owner.add(std::move(added));
  made->tree = made;
  made->simple.open_to = current_strand();
  made->simple.current = made;
  made->mark_live(*made);
  if (current_strand() != nullptr)
    made->owner.store(current_strand(), std::memory_order_relaxed);
  else
    made->owner.store(thread_tree = made, std::memory_order_relaxed);
  return *made;
}

bool greenlet_tree::is_mine() const noexcept {
  WEFT_THIS_THREAD();
  const void* caller = current_strand();
  if (caller == nullptr) caller = thread_tree;
  return owner.load(std::memory_order_relaxed) == caller;
}

void greenlet_tree::try_to_open_gate() noexcept {
  exception_state* const thread = &exceptions_of_this_thread();
  if (simple.open_on.load(std::memory_order_relaxed) == thread || has_detours()) return;
  const std::scoped_lock held(lock);
  if (!has_detours()) simple.open_on.store(thread, std::memory_order_relaxed);
}

void greenlet_tree::mark_live(greenlet_state& started) noexcept {
  started.stage.store(life::live, std::memory_order_relaxed);
  started.entrance.store(&simple, std::memory_order_relaxed);
}

void greenlet_tree::enlist(greenlet_state& added) noexcept {
  added.tree = this;
  added.older = std::exchange(newest, &added);
  if (added.older != nullptr) added.older->newer = &added;
}

void greenlet_tree::mark_dead(greenlet_state& ended) noexcept {
  ended.stage.store(life::dead, std::memory_order_relaxed);
  ended.entrance.store(&gate::never_open, std::memory_order_relaxed);
  (ended.newer != nullptr ? ended.newer->older : newest) = ended.older;
  if (ended.older != nullptr) ended.older->newer = ended.newer;
  if (std::exchange(ended.kept, false)) leave_for_owner(ended);
}

greenlet greenlet_tree::exchange_parent(greenlet_state& child, greenlet adopter) noexcept {
  const std::scoped_lock held(lock);
  return greenlet_access::adopt(
      std::exchange(child.parent, greenlet_access::surrender(std::move(adopter))));
}

void greenlet_tree::collect_dropped() noexcept {
  if (dropped.load(std::memory_order_relaxed) == nullptr) return;
  greenlet_state* each = nullptr;
  {
    const std::scoped_lock held(lock);
    each = dropped.exchange(nullptr, std::memory_order_relaxed);
  }
  while (each != nullptr) release(std::exchange(each, each->next_dropped));
}

}  // namespace weft::detail
