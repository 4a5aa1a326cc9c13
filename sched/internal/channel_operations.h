// The typed skin over channel_core: a send and a receive.
#pragma once

#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include <weft/sched/internal/channel_core.h>
#include <weft/sched/internal/loan.h>

namespace weft::detail {

template <class T>
concept flat = std::is_trivially_copyable_v<T> && sizeof(T) <= 128;

template <std::move_constructible T>
struct parcel_of final : parcel {
  explicit parcel_of(T&& moved) : value(std::move(moved)) {}
  static parcel* pack(void* value) { return new parcel_of(std::move(*static_cast<T*>(value))); }
  T value;
};

// What an rvalue T converts to as the argument of send().
template <class T>
struct loan_of : loan {
  template <std::same_as<T> Value>
  // NOLINTNEXTLINE(*-explicit-*, *-forwarding-reference-overload, *-missing-std-forward)
  loan_of(Value&& value) noexcept : loan(std::addressof(value), &parcel_of<T>::pack) {}
};

// `Held` is T; or for a value that stays the sender's until the send takes effect, a
// borrowed_value, or T&& if the operation is sure to go first.
template <std::move_constructible T, class Held>
class [[nodiscard("nothing is sent until this is awaited")]] send_operation final
    : public channel_party {
  static constexpr bool borrows = std::same_as<Held, borrowed_value>;

 public:
  template <class Value>
    requires std::constructible_from<Held, Value>
  send_operation(channel_core& core, Value&& value)
      : channel_party(core), value_(std::forward<Value>(value)) {}

  [[nodiscard]] const char* waits_for() const noexcept override {
    return "a channel to take a value";
  }
  result<> finish() noexcept {
    if (std::exchange(closed_, false)) [[unlikely]]
      return channel_core::closed_failure();
    if constexpr (!flat<T>)
      if (error_) return std::move(error_);
    return outcome();
  }

  // The value that it took along when it outlived its expression; null once that is sent. Not while
  // it is awaited.
  [[nodiscard]] T* unsent() noexcept
    requires borrows
  {
    parcel* const kept = value_.kept();
    return kept != nullptr ? std::addressof(static_cast<parcel_of<T>*>(kept)->value) : nullptr;
  }

  bool poll() override { return offer(false); }
  // After poll() returned true: whether it was sent, rather than refused.
  bool was_sent() {
    if (error_) error_.raise();
    return !closed_;
  }

 private:
  bool offer(bool may_wait) {
    if constexpr (borrows)
      if (value_.spent()) throw_misuse("weft::channel: this send has already given its value away");
    if constexpr (flat<T>) {
      item_ = std::addressof(value_);
      return core_->send_flat(*this, may_wait);
    } else {
      return core_->send_parcel(*this, may_wait);
    }
  }
  parcel* pack() override {
    if constexpr (flat<T>)
      return nullptr;
    else if constexpr (borrows)
      return value_.pack();
    else
      return parcel_of<T>::pack(std::addressof(value_));
  }
  bool enlist() override { return offer(true); }
  bool withdraw() noexcept override { return core_->withdraw_sender(*this); }

  Held value_;
};

template <std::move_constructible T>
class [[nodiscard("nothing is received until this is awaited")]] recv_operation final
    : public channel_party {
 public:
  explicit recv_operation(channel_core& core) noexcept : channel_party(core) {}

  [[nodiscard]] const char* waits_for() const noexcept override { return "a value from a channel"; }
  result<std::optional<T>> finish() {
    if (was_cancelled()) [[unlikely]]
      return failure::cancellation();
    if constexpr (!flat<T>)
      if (error_) return std::move(error_);
    return take<result<std::optional<T>>>(std::in_place);
  }

  bool poll() override { return ask(false); }

  // Once it is over: Into(tags..., std::in_place, the value), or Into(tags...) at the end.
  template <class Into, std::same_as<std::in_place_t>... Tags>
  Into take(Tags... tags) {
    if (std::exchange(closed_, false)) return Into(tags...);
    if constexpr (flat<T>) {
      return Into(tags..., std::in_place, std::bit_cast<T>(bytes_));
    } else {
      if (error_) error_.raise();
      std::unique_ptr<parcel_of<T>> got(static_cast<parcel_of<T>*>(static_cast<parcel*>(item_)));
      try {
        return Into(tags..., std::in_place, std::move(got->value));
      } catch (...) {
        core_->put_back(*got.release());
        throw;
      }
    }
  }

 private:
  bool ask(bool may_wait) noexcept {
    if constexpr (flat<T>) {
      item_ = bytes_.data();
      return core_->receive_flat(*this, may_wait);
    } else {
      return core_->receive_parcel(*this, may_wait);
    }
  }
  bool enlist() override { return ask(true); }
  bool withdraw() noexcept override { return core_->withdraw_receiver(*this); }

  std::array<std::byte, flat<T> ? sizeof(T) : 0> bytes_{};
};

}  // namespace weft::detail
