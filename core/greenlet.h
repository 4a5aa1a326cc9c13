// greenlet: a function on a stack of its own, which runs only when it is switched to. These are the
// greenlets of Python. They need no runtime.
//
//   weft::greenlet doubler([](int n) {
//     for (;;) n = weft::greenlet::current().parent().switch_to(2 * n).as<int>();
//   });
//   doubler.switch_to(21).as<int>();  // 42
//
// Trees: each plain thread, and each G, is the main greenlet of a tree of its own. When a body
// ends, its result or its exception goes to its parent. A dead greenlet stands for its nearest
// ancestor that is not dead.
//
// Errors: misuse throws greenlet_error and changes nothing. A switch that has to start a greenlet
// throws std::system_error if no stack can be had.
//
// Lifetimes: this is a counted handle, and a child holds one to its parent. Dropping the last
// handle to a paused greenlet throws greenlet_exit in it, and returns once it has ended. When a
// thread or a G ends, the same happens to those that are still paused in its tree.
//
// Cancellation: a switch is no wait. In a fiber, `cancelled` comes out of a greenlet's wait(), and
// goes to its parent like any exception.
//
// Threads: anyone may copy, compare and drop a handle, and ask for parent(), dead() and bool.
// The rest is for the greenlet's own tree. If the last handle is dropped elsewhere, the tree
// carries that out when it next switches, makes a greenlet or calls current().
#pragma once

#include <atomic>
#include <concepts>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <stdexcept>
#include <type_traits>
#include <utility>
#include <vector>

#include <weft/core/context/internal/context.h>
#include <weft/core/context/stack_frame.h>
#include <weft/core/context/stack_options.h>
#include <weft/core/greenlet/internal/greenlet_body.h>
#include <weft/core/greenlet/value.h>

namespace weft {

// Ends a greenlet quietly: if it leaves the body, the parent gets it as a value. It is no
// std::exception, so that a handler for errors cannot swallow it.
struct greenlet_exit final {};

class greenlet_error : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

// A callable, or an object with a member function run(); or a pointer, smart pointer or std::ref to
// either. It takes one `value`, or typed parameters that the first switch must match.
template <class F>
concept greenlet_body = std::constructible_from<std::decay_t<F>, F> &&
                        !std::is_void_v<detail::parameters_for<std::decay_t<F>>>;

namespace detail {

struct greenlet_access;

// The simple case of a switch is one to a live greenlet of the caller's tree, with nothing else to
// attend to. Each tree has a gate, which is open while that is all it takes to know so.
struct gate {
  static constinit exception_state no_thread;
  // That of every greenlet that is not live.
  static constinit gate never_open;

  std::atomic<exception_state*> open_on = &no_thread;
  strand* open_to = nullptr;
  context* current = nullptr;
};

// As much of a greenlet as the simple case needs. The rest is in internal/greenlet_tree.h.
struct greenlet_base : context {
  std::atomic<gate*> entrance = &gate::never_open;
};

value switch_slowly(greenlet_base* target, value&& sent);
// Receives a switch that was not the simple case.
value arrive(context& self);

[[gnu::always_inline]] inline value switch_to(greenlet_base* target, value&& sent) {
  if (target != nullptr) [[likely]] {
    gate& way = *target->entrance.load(std::memory_order_relaxed);
    const thread_state& caller = my_thread();
    // ASan cannot be told of a switch to oneself.
    if (way.open_on.load(std::memory_order_relaxed) == caller.exceptions &&
        way.open_to == caller.running && (WEFT_ASAN == 0 || way.current != target)) [[likely]] {
      context& self = *std::exchange(way.current, target);
      hand_over(self, *target, *caller.exceptions);
      if (void* received = jump(self, *target, &sent)) [[likely]]
        return std::move(*static_cast<value*>(received));
      return arrive(self);
    }
  }
  return switch_slowly(target, std::move(sent));
}

void retain(greenlet_base& state) noexcept;
void release(greenlet_base* handle) noexcept;

}  // namespace detail

class greenlet {
 public:
  enum class event : std::uint8_t { switch_to, throw_in };
  using trace_function = std::function<void(event, const greenlet& origin, const greenlet& target)>;
  using unraisable_hook = void (*)(const std::exception_ptr&) noexcept;

  // An empty handle.
  greenlet() = default;

  // Does not run the body, nor take a stack. The parent is the current greenlet unless it is given.
  template <class F>
    requires(!std::same_as<std::remove_cvref_t<F>, greenlet>) && greenlet_body<F>
  explicit greenlet(F&& body)  // NOLINT(*-forwarding-reference-overload)
      : state_(make({}, std::forward<F>(body), nullptr)) {}
  template <greenlet_body F>
  greenlet(F&& body, const greenlet& parent) : state_(make({}, std::forward<F>(body), &parent)) {}
  template <greenlet_body F>
  greenlet(const stack_options& options, F&& body)
      : state_(make(options, std::forward<F>(body), nullptr)) {}
  template <greenlet_body F>
  greenlet(const stack_options& options, F&& body, const greenlet& parent)
      : state_(make(options, std::forward<F>(body), &parent)) {}

  greenlet(const greenlet& other) noexcept : state_(other.state_) {
    if (state_ != nullptr) detail::retain(*state_);
  }
  greenlet(greenlet&& other) noexcept : state_(std::exchange(other.state_, nullptr)) {}
  greenlet& operator=(greenlet other) noexcept {
    std::swap(state_, other.state_);
    return *this;
  }
  ~greenlet() {
    if (state_ != nullptr) detail::release(state_);
  }

  [[nodiscard]] static greenlet current();

  // Pauses the current greenlet and runs this one. The first switch gives the arguments to the
  // body. A later one gives value::of(arguments...) to the switch that this greenlet is paused in.
  // Returns, or throws, whatever is next sent to the caller, by any greenlet.
  template <class... Arguments>
  [[gnu::always_inline]] value switch_to(Arguments&&... arguments) const {  // NOLINT(*-nodiscard)
    return detail::switch_to(state_, value::of(std::forward<Arguments>(arguments)...));
  }

  // Switches, and throws in this greenlet: greenlet_exit, unless an exception is given. One that
  // has not started dies without running. A greenlet_exit for a dead one travels as a value.
  // NOLINTBEGIN(*-nodiscard)
  value throw_in() const { return throw_in(greenlet_exit{}); }
  value throw_in(std::exception_ptr exception) const;
  template <std::copy_constructible Exception>
  value throw_in(Exception exception) const {
    return throw_in(std::make_exception_ptr(std::move(exception)));
  }
  // NOLINTEND(*-nodiscard)

  // Empty for a main greenlet.
  [[nodiscard]] greenlet parent() const&;
  // Lets go of this handle, or else current().parent().switch_to() would keep its caller alive.
  [[nodiscard]] greenlet parent() && {
    const greenlet child = std::move(*this);
    return child.parent();
  }
  void set_parent(const greenlet& parent) const;

  [[nodiscard]] bool empty() const noexcept { return state_ == nullptr; }
  [[nodiscard]] bool dead() const noexcept;
  // Started and not dead.
  explicit operator bool() const noexcept;
  friend bool operator==(const greenlet&, const greenlet&) = default;

  // The body, if it is an F and has not started. Otherwise null.
  template <class F>
  [[nodiscard]] F* body() const {
    return static_cast<F*>(find_body(typeid(F)));
  }

  // Where it is paused or running, innermost frame first. Empty if it is unstarted or dead.
  [[nodiscard]] std::vector<stack_frame> backtrace() const;

  // Has `trace` called at each switch in the caller's tree, the end of a body included, and returns
  // the previous one. It runs in the target. If it throws it is removed, and the target gets that
  // exception in place of what was sent.
  static trace_function set_trace(trace_function trace);
  [[nodiscard]] static trace_function get_trace();

  // A destructor cannot throw. So an exception that leaves a dropped greenlet goes to this hook, as
  // does a greenlet_error if one refuses to end. There is one hook for the process; the default, or
  // null, prints to stderr. Returns the previous one.
  static unraisable_hook set_unraisable_hook(unraisable_hook hook) noexcept;

 private:
  friend detail::greenlet_access;
  friend std::hash<greenlet>;

  template <class F>
  static detail::greenlet_base* make(const stack_options& options, F&& body,
                                     const greenlet* parent) {
    const detail::stack_request request = detail::request_stack_for<std::decay_t<F>>(options);
    return make_state(std::make_unique<detail::body_of<std::decay_t<F>>>(std::forward<F>(body)),
                      request, parent);
  }
  static detail::greenlet_base* make_state(std::unique_ptr<detail::any_body> body,
                                           const detail::stack_request& request,
                                           const greenlet* parent);
  [[nodiscard]] void* find_body(const std::type_info& type) const;

  detail::greenlet_base* state_ = nullptr;
};

}  // namespace weft

template <>
struct std::hash<weft::greenlet> {
  std::size_t operator()(const weft::greenlet& handle) const noexcept {
    return std::hash<const void*>()(handle.state_);
  }
};
