#include <weft/core/greenlet.h>

#include <atomic>
#include <cstdio>
#include <string>

#include <weft/core/context/internal/symbols.h>
#include <weft/core/greenlet/internal/greenlet_tree.h>
#include <weft/core/task/failure.h>

namespace weft {

using detail::greenlet_access;
using detail::greenlet_state;
using detail::greenlet_tree;
using detail::life;
using detail::require_mine;
using detail::state_of;

namespace {

constinit std::atomic<greenlet::unraisable_hook> installed_hook = nullptr;

[[noreturn]] void refuse(const char* what, const char* whom) {
  throw greenlet_error(std::string("weft::greenlet: cannot ") + what + " " + whom);
}

bool is_exit(const std::exception_ptr& exception) noexcept {
  try {
    std::rethrow_exception(exception);
  } catch (const greenlet_exit&) {
    return true;
  } catch (...) {
    return false;
  }
}

void print_unraisable(const std::exception_ptr& exception) noexcept {
  constexpr const char* format = "weft: nobody can catch this error of a greenlet: %s\n";
  try {
    std::rethrow_exception(exception);
  } catch (const greenlet_exit&) {
    std::fprintf(stderr, format, "greenlet_exit, while it was dropping another");
  } catch (...) {
    std::fprintf(stderr, format, failure(exception).message().c_str());
  }
}

}  // namespace

void detail::throw_null_body() { refuse("run", "a body that is null"); }

greenlet_state& detail::require_mine(greenlet_base* handle, const char* what) {
  greenlet_state* state = state_of(handle);
  if (state == nullptr) refuse(what, "an empty handle");
  if (state->tree->is_mine()) return *state;
  refuse(what, state->tree->is(life::dead) ? "a greenlet whose thread or G has ended"
                                           : "a greenlet of another thread or G");
}

void detail::report_unraisable(const std::exception_ptr& exception) noexcept {
  // Pairs with the exchange in set_unraisable_hook().
  const greenlet::unraisable_hook hook = installed_hook.load(std::memory_order_acquire);
  (hook != nullptr ? hook : print_unraisable)(exception);
}

greenlet::unraisable_hook greenlet::set_unraisable_hook(unraisable_hook hook) noexcept {
  // Pairs with the load in report_unraisable().
  return installed_hook.exchange(hook, std::memory_order_acq_rel);
}

detail::greenlet_base* greenlet::make_state(std::unique_ptr<detail::any_body> body,
                                            const detail::stack_request& request,
                                            const greenlet* parent) {
  if (parent != nullptr) require_mine(parent->state_, "make a child of");
  greenlet adopter = parent != nullptr ? *parent : current();
  greenlet_tree& tree = *state_of(adopter.state_)->tree;
  if (parent != nullptr) tree.collect_dropped();
  auto* made = new greenlet_state;
  made->body = std::move(body);
  made->request = request;
  made->parent = greenlet_access::surrender(std::move(adopter));
  tree.enlist(*made);
  return made;
}

greenlet greenlet::current() {
  greenlet_tree& tree = greenlet_tree::mine();
  tree.collect_dropped();
  return greenlet_access::share(tree.current());
}

value greenlet::throw_in(std::exception_ptr exception) const {
  greenlet_state& target = require_mine(state_, "throw in");
  if (!exception) refuse("throw", "a null std::exception_ptr");
  if (target.is(life::dead) && is_exit(exception))
    return transfer(target, {.payload = greenlet_exit{}});
  return transfer(target, {.exception = std::move(exception)});
}

greenlet greenlet::parent() const& {
  if (state_ == nullptr) refuse("find the parent of", "an empty handle");
  std::unique_lock lock(state_of(state_)->tree->lock, std::defer_lock);
  if (!state_of(state_)->tree->is_mine()) lock.lock();
  return greenlet_access::share(state_of(state_)->parent);
}

void greenlet::set_parent(const greenlet& parent) const {
  greenlet_state& child = require_mine(state_, "set the parent of");
  if (child.parent == nullptr) refuse("set the parent of", "a main greenlet");
  if (require_mine(parent.state_, "set the parent to").is_or_descends_from(child))
    refuse("set the parent to", "the greenlet itself or a descendant: that is a cycle");
  child.tree->exchange_parent(child, parent);
}

bool greenlet::dead() const noexcept {
  return state_ != nullptr && state_of(state_)->is(life::dead);
}

greenlet::operator bool() const noexcept {
  return state_ != nullptr && state_of(state_)->is(life::live);
}

void* greenlet::find_body(const std::type_info& type) const {
  const greenlet_state& state = require_mine(state_, "reach the body of");
  return state.is(life::unstarted) ? state.body->target(type) : nullptr;
}

std::vector<stack_frame> greenlet::backtrace() const {
  if (dead()) return {};
  const greenlet_state& state = require_mine(state_, "take the backtrace of");
  if (!state.is(life::live)) return {};
  return detail::symbolize(
      detail::return_addresses(&state == state.tree->current() ? nullptr : &state.saved));
}

greenlet::trace_function greenlet::set_trace(trace_function trace) {
  greenlet_tree& tree = greenlet_tree::mine();
  trace_function previous = get_trace();
  const auto replaced = std::exchange(
      tree.trace, trace ? std::make_shared<const trace_function>(std::move(trace)) : nullptr);
  tree.shut_gate();
  return previous;
}

greenlet::trace_function greenlet::get_trace() {
  const greenlet_tree& tree = greenlet_tree::mine();
  return tree.trace ? *tree.trace : nullptr;
}

}  // namespace weft
