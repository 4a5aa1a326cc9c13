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

#include <weft/sched/channel/internal/channel_core.h>
#include <weft/sched/channel/internal/loan.h>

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

// Makes a value that was received the next in the channel.
template <std::move_constructible T>
void put_back(channel_core& core, T& value) {
  if constexpr (flat<T>)
    core.put_back_flat(std::addressof(value));
  else
    core.put_back(*parcel_of<T>::pack(std::addressof(value)));
}

inline constexpr const char* send_waits_for = "a channel to take a value";
inline constexpr const char* recv_waits_for = "a value from a channel";

// Both kinds of send, and of receive, have the same members. After poll() returned true, a send's
// was_sent() tells that from a refusal, and a receive's take() gives Into(tags..., std::in_place,
// the value), or Into(tags...) at the end, or throws the channel's error.

template <flat T>
class [[nodiscard("nothing is sent until this is awaited")]] flat_send final
    : public channel_party {
 public:
  template <class Value>
    requires std::constructible_from<T, Value>
  flat_send(channel_core& core, Value&& value)
      : channel_party(core), value_(std::forward<Value>(value)) {}

  [[gnu::always_inline]] bool start(strand& self) {
    return begin(self, strand::pause::park, [this]() __attribute__((always_inline)) {
      return core_->send_alone<sizeof(T)>(*this, std::addressof(value_));
    });
  }
  result<> finish() noexcept {
    if (closed_) [[unlikely]] {
      closed_ = false;
      return channel_core::closed_failure();
    }
    return outcome();
  }

  [[nodiscard]] const char* waits_for() const noexcept override { return send_waits_for; }
  bool poll() override { return offer(false); }
  [[nodiscard]] bool was_sent() const noexcept { return !closed_; }

 private:
  bool offer(bool may_wait) {
    item_ = std::addressof(value_);
    return core_->send_flat(*this, may_wait);
  }
  bool is_ready() noexcept override { return core_->may_send(); }
  bool poll_locked() override {
    item_ = std::addressof(value_);
    return core_->send_locked(*this, false);
  }
  bool enlist() override { return offer(true); }
  bool withdraw() noexcept override { return core_->withdraw_sender(*this); }

  T value_;
};

// `Held` is T; or for a value that stays the sender's until the send takes effect, a
// borrowed_value, or T&& if the operation is sure to go first.
template <std::move_constructible T, class Held>
class [[nodiscard("nothing is sent until this is awaited")]] parcel_send final
    : public parcel_party {
  static constexpr bool borrows = std::same_as<Held, borrowed_value>;

 public:
  template <class Value>
    requires std::constructible_from<Held, Value>
  parcel_send(channel_core& core, Value&& value)
      : parcel_party(core), value_(std::forward<Value>(value)) {}

  result<> finish() noexcept {
    if (std::exchange(closed_, false)) [[unlikely]]
      return channel_core::closed_failure();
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

  [[nodiscard]] const char* waits_for() const noexcept override { return send_waits_for; }
  bool poll() override { return offer(false); }
  bool was_sent() {
    if (error_) error_.raise();
    return !closed_;
  }

 private:
  void reserve() override {
    if constexpr (borrows)
      if (value_.spent()) throw_misuse("weft::channel: this send has already given its value away");
  }
  bool offer(bool may_wait) {
    reserve();
    return core_->send_parcel(*this, may_wait);
  }
  bool is_ready() noexcept override { return core_->may_send(); }
  bool poll_locked() override { return core_->send_parcel_locked(*this, false); }
  parcel* pack() override {
    if constexpr (borrows)
      return value_.pack();
    else
      return parcel_of<T>::pack(std::addressof(value_));
  }
  bool enlist() override { return offer(true); }
  bool withdraw() noexcept override { return core_->withdraw_sender(*this); }

  Held value_;
};

template <flat T>
class [[nodiscard("nothing is received until this is awaited")]] flat_recv final
    : public channel_party {
 public:
  explicit flat_recv(channel_core& core) noexcept : channel_party(core) {}
  flat_recv(flat_recv&& other) noexcept : channel_party(std::move(other)) {}
  ~flat_recv() = default;

  [[gnu::always_inline]] bool start(strand& self) {
    return begin(self, strand::pause::park, [this]() __attribute__((always_inline)) {
      return core_->receive_alone<sizeof(T)>(*this, bytes_.data());
    });
  }
  result<std::optional<T>> finish() {
    if (was_cancelled()) [[unlikely]]
      return failure::cancellation();
    if (closed_) [[unlikely]]
      return finish_closed();
    return result<std::optional<T>>(std::in_place, std::in_place, std::bit_cast<T>(bytes_));
  }
  void undo(result<std::optional<T>>& outcome) {
    if (std::optional<T>& got = outcome.value()) put_back(*core_, *got);
  }

  [[nodiscard]] const char* waits_for() const noexcept override { return recv_waits_for; }
  bool poll() override { return ask(false); }
  template <class Into, std::same_as<std::in_place_t>... Tags>
  Into take(Tags... tags) {
    if (!closed_) [[likely]]
      return Into(tags..., std::in_place, std::bit_cast<T>(bytes_));
    if (failed_) raise_error();
    closed_ = false;
    return Into(tags...);
  }

 private:
  // Apart, so that finish() stays small enough to be inlined.
  [[gnu::noinline]] result<std::optional<T>> finish_closed() {
    if (failed_) return take_error();
    closed_ = false;
    return result<std::optional<T>>(std::in_place);
  }
  bool ask(bool may_wait) noexcept {
    item_ = bytes_.data();
    return core_->receive_flat(*this, may_wait);
  }
  bool is_ready() noexcept override { return core_->may_receive(); }
  bool poll_locked() override {
    item_ = bytes_.data();
    return core_->receive_locked(*this, false);
  }
  bool enlist() override { return ask(true); }
  bool withdraw() noexcept override { return core_->withdraw_receiver(*this); }

  std::array<std::byte, sizeof(T)> bytes_;
};

template <std::move_constructible T>
class [[nodiscard("nothing is received until this is awaited")]] parcel_recv final
    : public parcel_party {
 public:
  explicit parcel_recv(channel_core& core) noexcept : parcel_party(core) {}

  result<std::optional<T>> finish() {
    if (was_cancelled()) [[unlikely]]
      return failure::cancellation();
    if (failed_) [[unlikely]]
      return take_error();
    if (error_) return std::move(error_);
    return take<result<std::optional<T>>>(std::in_place);
  }
  void undo(result<std::optional<T>>& outcome) {
    if (std::optional<T>& got = outcome.value()) put_back(*core_, *got);
  }

  [[nodiscard]] const char* waits_for() const noexcept override { return recv_waits_for; }
  bool poll() override { return core_->receive_parcel(*this, false); }
  template <class Into, std::same_as<std::in_place_t>... Tags>
  Into take(Tags... tags) {
    if (failed_) raise_error();
    if (std::exchange(closed_, false)) return Into(tags...);
    if (error_) error_.raise();
    std::unique_ptr<parcel_of<T>> got(static_cast<parcel_of<T>*>(static_cast<parcel*>(item_)));
    try {
      return Into(tags..., std::in_place, std::move(got->value));
    } catch (...) {
      core_->put_back(*got.release());
      throw;
    }
  }

 private:
  bool is_ready() noexcept override { return core_->may_receive(); }
  bool poll_locked() override { return core_->receive_parcel_locked(*this, false); }
  bool enlist() override { return core_->receive_parcel(*this, true); }
  bool withdraw() noexcept override { return core_->withdraw_receiver(*this); }
};

template <std::move_constructible T>
struct channel_operations {
  template <class Held>
  using send = parcel_send<T, Held>;
  using recv = parcel_recv<T>;
};
template <std::move_constructible T>
  requires flat<T>
struct channel_operations<T> {
  template <class Held>
  using send = flat_send<T>;
  using recv = flat_recv<T>;
};

template <std::move_constructible T, class Held>
using send_operation = typename channel_operations<T>::template send<Held>;
template <std::move_constructible T>
using recv_operation = typename channel_operations<T>::recv;

}  // namespace weft::detail
