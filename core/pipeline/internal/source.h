// The protocol between the stages of a pipeline.
//
// A pipeline is one object: each stage holds the one before it as a member, and pulls from it with
// an ordinary call, which the compiler inlines. A *source* (a stage with all that is upstream) has:
//
//   item_type              A value, which the puller may move from, or an lvalue reference.
//   waits                  Whether it needs a strand.
//   concurrent             Whether it starts Gs, and so must be closed before it is destroyed.
//   pull(turn)             The address of the next item, valid until the next call; or null.
//   item_receipt()         Only if it waits. The receipt of that item, valid for as long.
//   close(turn, errors)    Ends everything upstream, hands back the items that it holds, and merges
//                          what goes wrong into `errors`. False if it is not done. It may be
//                          repeated. In simple stages it is always inlined: a call would take the
//                          pipeline's address, and so keep it out of registers.
//
// Waiting is polled, so that no stage needs a frame. A source that must wait starts an operation on
// the turn's strand, marks the turn as `waiting`, and gives null (or false). That passes down to
// the one coroutine that drives the pipeline, which suspends. When the operation is over, the
// driver makes the same call again, and it finds its way back to the source that waited. Nothing
// else is called in between. Null in a turn that is not waiting is the end.
//
// After the end or an exception a source is never pulled again, and its owner closes it.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>

#include <weft/core/generator/internal/generator_promise.h>
#include <weft/core/generator/internal/receipt.h>
#include <weft/core/task/awaitable.h>

namespace weft::detail {

struct plain_turn {
  static constexpr bool waiting = false;
};

// For stages that cannot wait, but may be part of a pipeline that does. It is a type of its own so
// that plain pipelines pay nothing for it.
struct inner_turn : plain_turn {
  bool cancellable = false;
};

struct strand_turn {
  strand& self;
  const bool is_of_task = false;  // its driver is no generator
  bool waiting = false;
  bool interrupted = false;  // stop_if_cancelled() has thrown, which harms no source
};

template <class Turn>
concept any_turn = std::derived_from<Turn, plain_turn> || std::same_as<Turn, strand_turn>;

// For a source that goes on for long without waiting, between two of its steps.
inline void stop_if_cancelled(strand_turn& turn) {
  turn.interrupted = turn.self.is_cancelled();
  if (turn.interrupted) [[unlikely]]
    throw cancelled{};
}
inline void stop_if_cancelled(const plain_turn& /*turn*/) noexcept {}
inline void stop_if_cancelled(const inner_turn& turn) {
  if (!turn.cancellable) [[likely]]
    return;
  if (strand* const self = current_strand(); self != nullptr && self->is_cancelled())
    throw cancelled{};
}

// The first source of a pipeline passes this before each item. However long the stages after it
// search, they thus let other Gs run now and then, and can be cancelled.
class checkpoint {
 public:
  // False if the turn is waiting.
  bool pass(strand_turn& turn) {
    if (++passes_ < period) [[likely]]
      return true;
    turn.waiting = passes_ == period && turn.self.give_way();
    if (turn.waiting) return false;
    passes_ = 0;
    stop_if_cancelled(turn);
    return true;
  }
  static bool pass(const std::derived_from<plain_turn> auto& turn) {
    stop_if_cancelled(turn);
    return true;
  }

 private:
  static constexpr std::uint8_t period = 128;
  std::uint8_t passes_ = 0;
};

template <class Source>
concept source = yieldable<typename Source::item_type> && requires {
  { Source::waits } -> std::convertible_to<bool>;
  { Source::concurrent } -> std::convertible_to<bool>;
};

template <source Source>
using item_of = typename Source::item_type;

template <source Source>
const receipt& receipt_of(Source& upstream) {
  if constexpr (Source::waits) return upstream.item_receipt();
  return receipt::none;
}

// The same for the item converted to a T.
template <class T, source Source>
const receipt& receipt_as(Source& upstream) {
  const receipt& from = receipt_of(upstream);
  return std::same_as<T, item_of<Source>> ? from : from.changed();
}

// What a source that reads from `Upstream...` has in common with them.
template <yieldable T, bool Waits, source... Upstream>
struct source_of_items {
  using item_type = T;
  using pointer = item_pointer<T>;
  static constexpr bool waits = (Waits || ... || Upstream::waits);
  static constexpr bool concurrent = (false || ... || Upstream::concurrent);
};

// An item that outlives the next pull: references become copies, also inside pairs and tuples.
template <class T>
struct owned {
  using type = T;
};
template <class T>
using owned_t = typename owned<std::remove_cvref_t<T>>::type;
template <class First, class Second>
  requires(std::is_reference_v<First> || std::is_reference_v<Second>)
struct owned<std::pair<First, Second>> {
  using type = std::pair<owned_t<First>, owned_t<Second>>;
};
template <class... Parts>
struct owned<std::tuple<Parts...>> {
  using type = std::tuple<owned_t<Parts>...>;
};

// What a function that returns R gives as an item.
template <class R>
using item_for = std::conditional_t<std::is_lvalue_reference_v<R>, R, std::remove_cvref_t<R>>;

// Where a stage keeps the item that it made.
template <yieldable T>
class slot {
 public:
  template <class... Arguments>
  item_pointer<T> put(Arguments&&... arguments) {
    return std::addressof(item_.emplace(std::forward<Arguments>(arguments)...));
  }
  // The item may refer to the one that it was made from, so it goes first.
  void clear() noexcept {
    if constexpr (!std::is_trivially_destructible_v<T>) item_.reset();
  }

 private:
  std::optional<T> item_;
};

template <class T>
class slot<T&> {
 public:
  T* put(T& item) noexcept { return std::addressof(item); }
  void clear() noexcept {}
};

// An optional for state that points into the pipeline, and so cannot follow it when it is moved.
template <class T>
class pinned {
 public:
  pinned() noexcept {}      // NOLINT(*-equals-default): the union's member stays unmade
  pinned(pinned&& other) {  // NOLINT(*-noexcept-move-*, *-exception-escape)
    if (other.full_)
      throw_misuse("weft::pipeline: moved in the middle of an item. Pass it as an lvalue instead.");
  }
  ~pinned() { reset(); }

  // `make` returns a T, which need not be movable.
  template <std::invocable Make>
  T& fill(Make make) {
    reset();
    ::new (static_cast<void*>(std::addressof(held_))) T(make());
    full_ = true;
    return held_;
  }
  void reset() noexcept {
    if (std::exchange(full_, false)) held_.~T();
  }

  explicit operator bool() const noexcept { return full_; }
  T& operator*() noexcept { return held_; }
  T* operator->() noexcept { return std::addressof(held_); }

 private:
  union {
    T held_;
  };
  bool full_ = false;
};

// An await by a stage.
template <awaitable A>
class polled {
  struct held {
    held_operation<A> operation;
  };

 public:
  [[nodiscard]] bool waiting() const noexcept { return static_cast<bool>(held_); }

  // Starts what `make` returns, unless that has been done. True once it is over.
  template <std::invocable Make>
  bool ready(strand_turn& turn, Make make) {
    if (held_) return true;
    held_.fill([&] { return held{held_operation<A>(make())}; });
    try {
      turn.waiting = !held_->operation.start(turn.self);
    } catch (...) {
      held_.reset();
      throw;
    }
    return !turn.waiting;
  }

  result<awaited_t<A>> finish() {
    result<awaited_t<A>> outcome = held_->operation.finish();
    held_.reset();
    return outcome;
  }

  // ready() and finish() for a close(): the outcome goes to `errors`.
  template <std::invocable Make>
  bool settle(strand_turn& turn, failure& errors, Make make) noexcept {
    try {
      if (!ready(turn, make)) return false;
      errors.merge(finish().failure());
    } catch (...) {
      errors.merge(failure::current());
    }
    return true;
  }

 private:
  pinned<held> held_;
};

// Closes and destroys a part that has ended before the whole has. It throws what went wrong.
template <source Source>
class retirement {
 public:
  [[nodiscard]] bool begun() const noexcept { return begun_; }

  bool retire(auto& holder, strand_turn& turn) {
    begun_ = true;
    if (!holder->close(turn, errors_)) return false;
    begun_ = false;
    holder.reset();
    if (errors_) std::exchange(errors_, {}).raise();
    return true;
  }

 private:
  failure errors_;
  bool begun_ = false;
};

template <source Source>
  requires(!Source::waits)
class retirement<Source> {
 public:
  static constexpr bool begun() noexcept { return false; }

  static bool retire(auto& holder, any_turn auto& turn) {
    failure errors;
    holder->close(turn, errors);
    holder.reset();
    if (errors) errors.raise();
    return true;
  }
};

// How a driver takes one turn: `while (!co_await one_turn(call)) {}` repeats `call` until it no
// longer waits.
template <std::invocable<strand_turn&> Call>
class one_turn {
 public:
  explicit one_turn(Call call) noexcept : call_(call) {}

  bool start(strand& self) { return take({self}); }
  bool start_from_task(strand& self) { return take({self, true}); }
  [[nodiscard]] result<bool> finish() const noexcept { return result<bool>(std::in_place, done_); }

 private:
  bool take(strand_turn turn) {
    call_(turn);
    done_ = !turn.waiting;
    return done_;
  }

  Call call_;
  bool done_ = false;
};

}  // namespace weft::detail
