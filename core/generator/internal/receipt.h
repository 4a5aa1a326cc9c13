// A receipt tells where an item of a pipeline came from, so that a stage which took the item ahead
// of need can hand it back. It is one of:
//
//   empty       The item did not come from a channel. Dropping it loses nothing that was shared.
//   an origin   The item is as a channel gave it, or is put together from such items.
//   changed     A function made it from a channel's item, which is gone. Dropping it is reported.
//
// Any thread may copy and destroy a receipt. It keeps its channel alive.
#pragma once

#include <atomic>
#include <concepts>
#include <cstddef>
#include <utility>

namespace weft::detail {

class item_origin {
 public:
  constexpr item_origin() = default;
  item_origin(const item_origin&) = delete;
  item_origin& operator=(const item_origin&) = delete;
  virtual ~item_origin() = default;

  // Moves the item back to where it came from. Gives the number of its parts that could not go.
  [[nodiscard]] virtual std::size_t take_back(void* /*item*/) const { return 1; }

 private:
  friend class receipt;
  mutable std::atomic<std::size_t> receipts_{1};
};

class receipt {
 public:
  // A receipt as a trivially copyable value, which must be adopted exactly once.
  using released = const item_origin*;

  static const receipt none;

  constexpr receipt() = default;
  receipt(const receipt& other) noexcept : origin_(other.origin_) {
    if (is_returnable()) origin_->receipts_.fetch_add(1, std::memory_order_relaxed);
  }
  receipt(receipt&& other) noexcept : origin_(std::exchange(other.origin_, nullptr)) {}
  receipt& operator=(receipt other) noexcept {
    std::swap(origin_, other.origin_);
    return *this;
  }
  constexpr ~receipt() {
    // Each decrement pairs with the last one.
    if (is_returnable() && origin_->receipts_.fetch_sub(1, std::memory_order_acq_rel) == 1)
      delete origin_;
  }

  // For items of type T. `take_back` is given one, and does as item_origin::take_back.
  template <class T, std::invocable<T&> TakeBack>
  static receipt for_items(TakeBack take_back) {
    class origin final : public item_origin {
     public:
      explicit origin(TakeBack given) : take_back_(std::move(given)) {}
      [[nodiscard]] std::size_t take_back(void* item) const override {
        return take_back_(*static_cast<T*>(item));
      }

     private:
      TakeBack take_back_;
    };
    return adopt(new origin(std::move(take_back)));
  }

  static receipt adopt(released origin) noexcept { return receipt(origin); }
  [[nodiscard]] released release() && noexcept { return std::exchange(origin_, nullptr); }

  explicit operator bool() const noexcept { return origin_ != nullptr; }
  [[nodiscard]] constexpr bool is_returnable() const noexcept {
    return origin_ != nullptr && origin_ != &nowhere;
  }
  friend bool operator==(const receipt&, const receipt&) = default;

  static const receipt& changed_if(bool from_channel) noexcept {
    return from_channel ? of_changed : none;
  }
  // The receipt for something that was made from this one's item.
  [[nodiscard]] const receipt& changed() const noexcept { return changed_if(origin_ != nullptr); }

  // `item` is of the type that the receipt was made for. Gives the number of items that are lost.
  [[nodiscard]] std::size_t hand_back(const void* item) const {
    return origin_ != nullptr ? origin_->take_back(const_cast<void*>(item)) : 0;
  }

 private:
  static const item_origin nowhere;
  static const receipt of_changed;

  constexpr explicit receipt(released origin) noexcept : origin_(origin) {}

  const item_origin* origin_ = nullptr;
};

// Tells options::on_error, from a G, of items_dropped, unless there are none.
void report_dropped(std::size_t count) noexcept;

// The body of an async generator yields one of these, before any item, to give receipts.
class receipt_issuer {
 public:
  // For the item at which the generator is paused, and valid for as long.
  [[nodiscard]] virtual const receipt& issue() const = 0;

 protected:
  ~receipt_issuer() = default;
};

template <std::invocable Issue>
class issuing final : public receipt_issuer {
 public:
  explicit issuing(Issue issue) noexcept : issue_(issue) {}
  [[nodiscard]] const receipt& issue() const override { return issue_(); }

 private:
  Issue issue_;
};

}  // namespace weft::detail
