// How control passes between the greenlets of a tree.
//
// In the simple case the parcel of the jump points to the value, on the sender's paused stack. In
// any other (a start, an end, an exception, a trace, dropped handles) the parcel is null, and the
// receiver calls arrive() to find the message in the tree. Either kind of sender may resume either
// kind of receiver.
#include <utility>

#include <weft/core/greenlet/internal/greenlet_tree.h>

namespace weft::detail {
namespace {

greenlet_state& nearest_not_dead(greenlet_state& from) noexcept {
  greenlet_state* each = &from;
  while (each->is(life::dead)) each = each->parent;
  return *each;
}

void depart(greenlet_state& target, message&& sent) noexcept {
  greenlet_tree& tree = *target.tree;
  tree.in_transit = std::move(sent);
  tree.origin = tree.current();
  tree.simple.current = &target;
}

void greenlet_entry(void* state) noexcept;

void start_if_unstarted(greenlet_state& target) {
  if (!target.is(life::unstarted)) return;
  target.own_stack = &take_stack(target.request, "greenlet");
  launch(target, *target.own_stack, greenlet_entry, &target);
  target.floats.save();  // it begins with those of whoever starts it
  target.tree->mark_live(target);
}

message run_body(greenlet_state& self) noexcept {
  try {
    return {.payload = self.body->run(arrive(self))};
  } catch (const greenlet_exit& exit) {
    return {.payload = exit};
  } catch (...) {
    return {.exception = std::current_exception()};
  }
}

// Returns who is next. Everything with a destructor is here, since the caller never returns.
[[gnu::noinline]] greenlet_state& live_and_die(greenlet_state& self) noexcept {
  message outcome = run_body(self);
  self.body.reset();
  greenlet_state* heir = &nearest_not_dead(*self.parent);
  try {
    start_if_unstarted(*heir);
  } catch (...) {
    // There is no stack for the heir. That error goes to the nearest ancestor that has one.
    if (outcome.exception) report_unraisable(outcome.exception);
    outcome = {.exception = std::current_exception()};
    heir = self.parent;
    while (!heir->is(life::live)) heir = heir->parent;
  }
  self.tree->mark_dead(self);
  depart(*heir, std::move(outcome));
  return *heir;
}

void greenlet_entry(void* state) noexcept {
  greenlet_state& self = *static_cast<greenlet_state*>(state);
  landed(self);
  greenlet_state& heir = live_and_die(self);
  hand_over(self, heir);
  jump_for_good(self, heir);
}

void call_trace(greenlet_tree& tree, greenlet_state& origin, message& received) noexcept {
  const auto trace = tree.trace;
  try {
    (*trace)(received.exception ? greenlet::event::throw_in : greenlet::event::switch_to,
             greenlet_access::share(&origin), greenlet_access::share(tree.current()));
  } catch (...) {
    greenlet::set_trace(nullptr);
    received = {.exception = std::current_exception()};
  }
}

}  // namespace

value switch_slowly(greenlet_base* target, value&& sent) {
  return transfer(require_mine(target, "switch to"), {.payload = std::move(sent)});
}

value transfer(greenlet_state& target, message&& sent) {
  greenlet_state& self = *target.tree->current();
  greenlet_state& next = nearest_not_dead(target);
  start_if_unstarted(next);
  depart(next, std::move(sent));
  target.tree->try_to_open_gate();
  if (&next != &self) {
    hand_over(self, next);
    if (void* received = jump(self, next)) return std::move(*static_cast<value*>(received));
  }
  return arrive(self);
}

value arrive(context& self) {
  greenlet_tree& tree = *static_cast<greenlet_state&>(self).tree;
  message received = std::move(tree.in_transit);
  greenlet_state& origin = *tree.origin;
  if (origin.is(life::dead)) dispose(origin, *std::exchange(origin.own_stack, nullptr));
  if (tree.trace) call_trace(tree, origin, received);
  tree.collect_dropped();
  if (received.exception) std::rethrow_exception(std::move(received.exception));
  return std::move(received.payload);
}

}  // namespace weft::detail
