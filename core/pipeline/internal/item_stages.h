// The stages that work on one stream, item by item.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include <weft/core/pipeline/internal/callback.h>

namespace weft::detail {

template <source Upstream, class Function, class Callback = item_callback<Function, Upstream>>
class map_source : public source_of_items<typename Callback::item_type, Callback::waits, Upstream>,
                   public calling_source<Upstream, Callback> {
 public:
  map_source(Upstream upstream, Function function)
      : calling_source<Upstream, Callback>(std::move(upstream), Callback(std::move(function))) {}

  typename map_source::pointer pull(any_turn auto& turn) {
    auto* const item = this->input(turn);
    if (item == nullptr) return nullptr;
    return this->function().call(turn, static_cast<given_to<Function, item_of<Upstream>>>(*item));
  }
};

enum class on_refusal : bool { skip, stop };

template <source Upstream, class Predicate, on_refusal Refusal,
          class Callback = callback<Predicate, item_of<Upstream>&>>
class testing_source : public source_of_items<item_of<Upstream>, Callback::waits, Upstream>,
                       public calling_source<Upstream, Callback> {
  static_assert(std::is_constructible_v<bool, typename Callback::item_type>,
                "weft: the function of filter or take_while must give a bool");

 public:
  testing_source(Upstream upstream, Predicate predicate)
      : calling_source<Upstream, Callback>(std::move(upstream), Callback(std::move(predicate))) {}

  typename testing_source::pointer pull(any_turn auto& turn) {
    while (auto* const item = this->input(turn)) {
      auto* const verdict = this->function().call(turn, *item);
      if (turn.waiting) break;
      if (*verdict) return item;
      if (Refusal == on_refusal::stop) break;
    }
    return nullptr;
  }
};

// Its item is the value so far, which it lends.
template <source Upstream, class Value, class Function,
          class Given = given_to<Function, item_of<Upstream>, Value&&>,
          class Callback = callback<Function, Value&&, Given>>
class fold_source : public source_of_items<const Value&, Callback::waits, Upstream>,
                    public calling_source<Upstream, Callback> {
  using step = typename Callback::item_type;
  static_assert(std::is_assignable_v<Value&, step>,
                "weft: the function of scan or reduce must give the new value");

 public:
  fold_source(Upstream upstream, Value first, Function function)
      : calling_source<Upstream, Callback>(std::move(upstream), Callback(std::move(function))),
        value_(std::move(first)) {}

  const Value* pull(any_turn auto& turn) {
    auto* const item = this->input(turn);
    if (item == nullptr) return nullptr;
    auto* const next = this->function().call(turn, std::move(value_), static_cast<Given>(*item));
    if (turn.waiting) return nullptr;
    value_ = hand_over<step>(next);
    return std::addressof(value_);
  }

  Value result() { return std::move(value_); }

 private:
  Value value_;
};

// A source with one upstream, and nothing of its own to close.
template <source Upstream, yieldable T = item_of<Upstream>>
class passing_source : public source_of_items<T, false, Upstream> {
 public:
  explicit passing_source(Upstream upstream) : upstream_(std::move(upstream)) {}

  bool close(strand_turn& turn, failure& errors) { return close_source(upstream_, turn, errors); }

 protected:
  auto* input(any_turn auto& turn) { return upstream_.pull(turn); }

 private:
  Upstream upstream_;
};

template <source Upstream>
class take_source : public passing_source<Upstream> {
 public:
  take_source(Upstream upstream, std::size_t count)
      : passing_source<Upstream>(std::move(upstream)), left_(count) {}

  typename take_source::pointer pull(any_turn auto& turn) {
    if (left_ == 0) return nullptr;
    auto* const item = this->input(turn);
    if (!turn.waiting) --left_;
    return item;
  }

 private:
  std::size_t left_;
};

template <source Upstream>
class drop_source : public passing_source<Upstream> {
 public:
  drop_source(Upstream upstream, std::size_t count)
      : passing_source<Upstream>(std::move(upstream)), left_(count) {}

  typename drop_source::pointer pull(any_turn auto& turn) {
    for (;; --left_) {
      auto* const item = this->input(turn);
      if (item == nullptr || left_ == 0) return item;
    }
  }

 private:
  std::size_t left_;
};

template <source Upstream, class T = owned_t<item_of<Upstream>>>
class chunk_source : public passing_source<Upstream, std::vector<T>> {
 public:
  chunk_source(Upstream upstream, std::size_t size)
      : passing_source<Upstream, std::vector<T>>(std::move(upstream)), size_(size) {}

  std::vector<T>* pull(any_turn auto& turn) {
    if (std::exchange(given_, false)) items_.clear();
    while (!ended_ && items_.size() < size_) {
      auto* const item = this->input(turn);
      if (turn.waiting) return nullptr;
      if (item == nullptr)
        ended_ = true;
      else
        items_.emplace_back(hand_over<item_of<Upstream>>(item));
    }
    given_ = true;
    return items_.empty() ? nullptr : &items_;
  }

 private:
  std::vector<T> items_;
  std::size_t size_;
  bool given_ = false;
  bool ended_ = false;
};

// Gives an item as another type.
template <yieldable To>
struct convert_to {
  template <class From>
    requires std::constructible_from<To, From>
  To operator()(From&& item) const {
    return static_cast<To>(std::forward<From>(item));
  }
};

// map() for the library's own functions, whose results are items even if they can be awaited.
template <source Upstream, yieldable T, class Make>
class making_source : public passing_source<Upstream, T> {
 public:
  making_source(Upstream upstream, Make make)
      : passing_source<Upstream, T>(std::move(upstream)), make_(std::move(make)) {}

  item_pointer<T> pull(any_turn auto& turn) {
    made_.clear();
    auto* const item = this->input(turn);
    return item == nullptr ? nullptr : made_.put(make_(hand_over<item_of<Upstream>>(item)));
  }

  bool close(strand_turn& turn, failure& errors) {
    made_.clear();
    return passing_source<Upstream, T>::close(turn, errors);
  }

 private:
  [[no_unique_address]] Make make_;
  slot<T> made_;
};

template <yieldable T, source Upstream>
auto with_items(Upstream upstream) {
  if constexpr (std::same_as<T, item_of<Upstream>>)
    return upstream;
  else
    return making_source<Upstream, T, convert_to<T>>(std::move(upstream), {});
}

}  // namespace weft::detail
