// greenlet_generator<T>(body): a generator whose body runs on a stack of its own, and so can yield
// from any depth of ordinary calls. It turns a visitor or a callback API into a range.
//
//   weft::generator<const node&> nodes(const tree& whole) {
//     return weft::greenlet_generator<const node&>([&](auto& yield) { whole.visit(yield); });
//   }
//
// Errors: an exception that leaves the body is thrown at the consumer. So is, at the first item, a
// std::system_error if no stack can be had, or std::invalid_argument for a bad stack_size.
//
// Cancellation: only a wait() in the body meets it; `cancelled` then comes out at the consumer.
//
// Lifetimes: the generator owns the body. Dropping or closing it midway throws greenlet_exit from
// the paused yield, and returns once the body has ended. Any other exception from the body then
// comes out of close(); after a drop it goes to greenlet's hook for unraisable errors. C code
// cannot be unwound safely: under it, use offer().
//
// Threads: once begun it belongs to that thread or G, as a greenlet does; reading it elsewhere
// throws greenlet_error. If a fiber reads it, the body may call wait().
#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <type_traits>
#include <typeinfo>
#include <utility>

#include <weft/core/generator.h>
#include <weft/core/greenlet.h>
#include <weft/core/greenlet/internal/yielding_greenlet.h>

namespace weft {

// How the body of a greenlet_generator<T> yields. It is valid in that body alone.
template <yieldable T>
class yielder : private detail::yielding_greenlet {
  using object = std::remove_reference_t<T>;
  static constexpr bool copies = !std::is_reference_v<T> && std::is_copy_constructible_v<T>;

 public:
  // The one whose body is running, for a callback that is given no pointer of its caller's, as
  // nftw's is. Throws std::logic_error if there is none, or if it yields another type.
  static yielder& current() { return static_cast<yielder&>(innermost(typeid(yielder))); }

  // Hands `item` to the consumer, and returns when the next is wanted. Throws greenlet_exit if none
  // is.
  void operator()(T&& item) {
    if (!offer(std::forward<T>(item))) throw greenlet_exit{};
  }
  void operator()(const object& item)
    requires copies
  {
    (*this)(T(item));
  }

  // The same, but gives false instead of throwing. The body should then return.
  [[nodiscard]] bool offer(T&& item) {
    return pass(const_cast<std::remove_cv_t<object>*>(std::addressof(item)));
  }
  [[nodiscard]] bool offer(const object& item)
    requires copies
  {
    return offer(T(item));
  }

 private:
  template <yieldable U, std::invocable<yielder<U>&> Body>
  friend generator<U> greenlet_generator(stack_options options, Body body);

  explicit yielder(const greenlet& consumer) : yielding_greenlet(typeid(yielder), consumer) {}
};

template <yieldable T, std::invocable<yielder<T>&> Body>
generator<T> greenlet_generator(stack_options options, Body body) {
  // The greenlet owns all that its stack refers to: if it is dropped by a stranger, it ends later.
  const greenlet producer(options, [body = std::move(body)](const greenlet* consumer) mutable {
    yielder<T> yield(*consumer);
    std::invoke(body, yield);
  });
  detail::detach_from_creator(producer);
  try {
    while (void* item = detail::next_item_of(producer))
      co_yield detail::interruptible<T>(
          detail::hand_over<T>(static_cast<detail::item_pointer<T>>(item)));
  } catch (const generator_exit&) {
    if (producer.dead()) throw;  // the body's own
    detail::close_producer(producer);
  }
}

template <yieldable T, std::invocable<yielder<T>&> Body>
generator<T> greenlet_generator(Body body) {
  return greenlet_generator<T>(stack_options(), std::move(body));
}

}  // namespace weft
