// The sources that a pipeline starts from. Each owns an rvalue and borrows an lvalue, and closes
// only what it owns.
#pragma once

#include <concepts>
#include <ranges>
#include <type_traits>
#include <utility>

#include <weft/core/async_generator.h>
#include <weft/core/generator.h>
#include <weft/core/pipeline/internal/source.h>

namespace weft::detail {

template <class G>
inline constexpr bool is_generator = false;
template <yieldable T, returnable Send, returnable Return>
inline constexpr bool is_generator<generator<T, Send, Return>> = true;

template <class G>
inline constexpr bool is_async_generator = false;
template <yieldable T>
inline constexpr bool is_async_generator<async_generator<T>> = true;

template <class Held>
using item_held_by = typename std::remove_cvref_t<Held>::item_type;

template <class Held>
class generator_source : public source_of_items<item_held_by<Held>, false> {
 public:
  explicit generator_source(Held&& held) noexcept : held_(std::forward<Held>(held)) {}

  [[gnu::always_inline]] typename generator_source::pointer pull(any_turn auto& turn) {
    return checkpoint_.pass(turn) ? advance(turn) : nullptr;
  }

  [[gnu::always_inline]] bool close(any_turn auto& /*turn*/, failure& errors) {
    if constexpr (!std::is_reference_v<Held>)
      if (generator_access::is_paused(held_)) errors.merge(close_paused(std::move(held_)));
    return true;
  }

 private:
  auto* advance(const plain_turn& /*turn*/) { return generator_access::advance(held_); }
  // A cancellation would end the generator, so it does not reach into one that is borrowed.
  auto* advance(const strand_turn& /*turn*/) {
    const struct restoring {
      ~restoring() { my_thread().reads_for_pipeline = before; }
      bool before;
    } meanwhile{std::exchange(my_thread().reads_for_pipeline, !std::is_reference_v<Held>)};
    return generator_access::advance(held_);
  }

  // By value, so that the pipeline's address is not taken and it can live in registers.
  static failure close_paused(Held paused) noexcept {
    try {
      paused.close();
      return {};
    } catch (...) {
      return failure::current();
    }
  }

  Held held_;
  checkpoint checkpoint_;
};

template <class Held>
class async_generator_source : public source_of_items<item_held_by<Held>, true> {
  using T = item_held_by<Held>;

 public:
  explicit async_generator_source(Held&& held) noexcept : held_(std::forward<Held>(held)) {}

  item_pointer<T> pull(strand_turn& turn) {
    async_generator_chain& chain = held_.chain_;
    if (!std::exchange(pulling_, false)) {
      if (!checkpoint_.pass(turn)) return nullptr;
      if (!(turn.is_of_task ? chain.start_next_in_place(turn.self) : chain.start_next(turn.self))) {
        pulling_ = turn.waiting = true;
        return nullptr;
      }
    }
    if (void* item = chain.finish_next()) [[likely]]
      return static_cast<item_pointer<T>>(item);
    if (const failure failed = chain.take_failure()) failed.raise();
    return nullptr;
  }

  [[nodiscard]] const receipt& item_receipt() const { return held_.item_receipt(); }

  bool close(strand_turn& turn, failure& errors) {
    return std::is_reference_v<Held> ||
           closing_.settle(turn, errors, [this] { return held_.close(); });
  }

 private:
  Held held_;
  polled<typename async_generator<T>::close_operation> closing_;
  bool pulling_ = false;
  checkpoint checkpoint_;
};

// A container that is owned gives its elements away. Those of a view may be someone else's.
template <std::ranges::input_range Held>
using range_item = std::conditional_t<
    std::is_reference_v<Held> || std::ranges::view<Held> ||
        std::is_const_v<std::remove_reference_t<std::ranges::range_reference_t<Held>>>,
    item_for<std::ranges::range_reference_t<Held>>,
    std::remove_cvref_t<std::ranges::range_reference_t<Held>>>;

template <std::ranges::input_range Held>
class range_source : public source_of_items<range_item<Held>, false> {
  using T = range_item<Held>;

  struct position {
    std::ranges::iterator_t<Held> at;
    std::ranges::sentinel_t<Held> end;
  };

 public:
  explicit range_source(Held&& held) : held_(std::forward<Held>(held)) {}

  // It steps only when the next item is wanted: on an input range a step may read.
  item_pointer<T> pull(any_turn auto& turn) {
    if (!checkpoint_.pass(turn)) return nullptr;
    made_.clear();
    if (position_)
      ++position_->at;
    else if constexpr (std::ranges::borrowed_range<Held>)
      position_.emplace(first());
    else
      position_.fill([this] { return first(); });
    if (position_->at == position_->end) return nullptr;
    if constexpr (std::is_lvalue_reference_v<std::ranges::range_reference_t<Held>>)
      return std::addressof(*position_->at);
    else
      return made_.put(*position_->at);
  }

  static bool close(any_turn auto& /*turn*/, failure& /*errors*/) noexcept { return true; }

 private:
  position first() { return {std::ranges::begin(held_), std::ranges::end(held_)}; }

  Held held_;
  std::conditional_t<std::ranges::borrowed_range<Held>, std::optional<position>, pinned<position>>
      position_;
  slot<T> made_;
  checkpoint checkpoint_;
};

}  // namespace weft::detail
