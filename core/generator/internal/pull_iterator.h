// The iterator of generators and pipelines.
//
// It pulls an item when one is first looked at, and not on ++. So std::views::take(3) makes three
// items, and a later loop over the same generator goes on with the fourth.
#pragma once

#include <concepts>
#include <cstddef>
#include <exception>
#include <iterator>
#include <optional>
#include <type_traits>
#include <utility>

#include <weft/core/generator/internal/generator_promise.h>
#include <weft/core/generator/internal/receipt.h>
#include <weft/core/task/result.h>

namespace weft::detail {

// Lets pipelines and iterators at the private side of what they read.
struct generator_access {
  // The address of the next item, or null at the end.
  template <class Source>
  static auto* advance(Source& source) {
    return source.advance();
  }
  // The same, for a generator that owns the source and yields its items. If that generator's search
  // may be cancelled, so may a pipeline's.
  template <class Source>
  static auto* advance_owned(Source& source) {
    if constexpr (requires { source.advance_for_generator(); })
      return source.advance_for_generator();
    else
      return source.advance();
  }
  // advance(), after throwing at the co_yield where a two-way generator is paused.
  template <class Source>
  static auto* advance(Source& source, std::exception_ptr thrown) {
    return static_cast<item_pointer<typename Source::item_type>>(
        source.chain_.throw_in(std::move(thrown)));
  }
  // Of the item that an async generator or a pipeline gave last.
  template <class Source>
  static const receipt& item_receipt(Source& source) {
    if constexpr (requires { source.item_receipt(); }) return source.item_receipt();
    return receipt::none;
  }
  template <class Source>
  static bool is_paused(const Source& source) noexcept {
    return source.chain_.paused();
  }
};

// What next() gives for the item at `item`, which is null at the end.
template <yieldable T>
std::optional<storable<T>> take_item(item_pointer<T> item) {
  if (item == nullptr) return std::nullopt;
  return std::optional<storable<T>>(std::in_place, hand_over<T>(item));
}

template <class Source, yieldable T>
class pull_iterator {
 public:
  using value_type = std::remove_cvref_t<T>;
  using difference_type = std::ptrdiff_t;

  explicit pull_iterator(Source& source) noexcept : source_(&source) {}

  [[gnu::always_inline]] T& operator*() const {
    if (current() == nullptr) [[unlikely]]
      throw_misuse("weft: read past the end of a generator or a pipeline");
    return *item_;
  }
  item_pointer<T> operator->() const { return std::addressof(**this); }

  [[gnu::always_inline]] pull_iterator& operator++() {
    current();
    pulled_ = false;
    return *this;
  }
  void operator++(int) { ++*this; }

  [[gnu::always_inline]] bool operator==(std::default_sentinel_t /*end*/) const {
    return current() == nullptr;
  }

 private:
  // Inlined into a loop, all but one of its calls fold away.
  [[gnu::always_inline]] item_pointer<T> current() const {  // NOLINT(*-nodiscard)
    if (!pulled_) {
      item_ = generator_access::advance(*source_);
      pulled_ = true;
    }
    return item_;
  }

  Source* source_;
  mutable item_pointer<T> item_ = nullptr;
  mutable bool pulled_ = false;
};

// A generator, or a pipeline that does not wait, given as an rvalue: whoever takes it closes it.
template <class Range>
concept owned_generator = requires(Range& range) {
  { range.begin() } -> std::same_as<pull_iterator<Range, typename Range::item_type>>;
};

}  // namespace weft::detail
