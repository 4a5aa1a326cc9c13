// A channel without its type. No code of the user's runs under its lock, so a value's constructors
// and destructor may throw, take their time, or use the channel.
//
// Small trivially copyable values are *flat*: they are copied as bytes, through a ring. Any other
// value travels in a *parcel* on the heap, and only pointers change hands under the lock:
//
//   1. Under the lock, the sender is claimed together with a place in the buffer, which is then
//      `promised`; or, where there is no buffer, together with a receiver.
//   2. Outside it, the value is moved into a parcel. Until now the sender's object was untouched.
//      Whoever did step 1 does this, and hands the sender the exception if there is one.
//   3. Under the lock again, the parcel goes to a receiver or to the buffer, or the place is freed.
//
// Rules:
// 1. Receivers wait only while the buffer is empty, and senders only while it has no room.
// 2. A closed channel has ended once nothing is buffered or promised.
// 3. Wakes come after the last use of the channel, since whoever is woken may destroy it.
// 4. Values that are put back may take the buffer past its capacity, even a capacity of zero.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <exception>
#include <memory>
#include <system_error>
#include <utility>

#include <weft/core/memory/internal/block_cache.h>
#include <weft/sched/channel/internal/biased_lock.h>
#include <weft/sched/select_arm.h>
#include <weft/sched/wait_queue.h>

namespace weft::detail {

struct parcel : cached_aligned {
  parcel() = default;
  parcel(const parcel&) = delete;
  parcel& operator=(const parcel&) = delete;
  virtual ~parcel() = default;
  parcel* next = nullptr;
};

// The error of a channel whose sender was stopped before its end. `cancelled` will not do: in a G
// that nobody cancelled it would end the G, and be absorbed.
class channel_cut_off : public std::system_error {
 public:
  channel_cut_off()
      : std::system_error(std::make_error_code(std::errc::operation_canceled),
                          "weft::channel: its sender was stopped before the end") {}
};

// `why`; but a cancellation in place of a channel_cut_off, if the calling G is cancelled as well.
// Stopping a sender and its receiver together is thus no error.
failure cancelled_with_sender(failure why) noexcept;

class channel_core;

// One send or receive. Once it has been moved, as into a G, it keeps the channel alive. One that is
// awaited where it was made is spared that cost.
class channel_party : public select_arm {
 protected:
  explicit channel_party(channel_core& core) noexcept : core_(&core) {}
  channel_party(channel_party&& other) noexcept;
  ~channel_party();

  source_lock guarded_by() noexcept final;
  bool took_nothing() noexcept final { return closed_; }
  void pass_over() noexcept final { closed_ = failed_ = false; }

  // For a receiver with `failed_`: makes it ready for another use, and gives the channel's error,
  // as cancelled_with_sender() has it.
  failure take_error() noexcept;
  [[noreturn]] void raise_error();

  friend channel_core;
  // NOLINTBEGIN(*-non-private-member-variables-in-classes): what the core fills in.
  bool closed_ = false;  // it had no effect, for that reason
  bool failed_ = false;  // it is a receiver, and the channel ended with an error
  bool keeps_core_ = false;
  channel_core* core_;
  void* item_;  // once it is offered: a flat value's bytes, or the parcel that a receiver got
  // NOLINTEND(*-non-private-member-variables-in-classes)
};

// One whose value is not flat.
class parcel_party : public channel_party {
 protected:
  using channel_party::channel_party;
  parcel_party(parcel_party&&) noexcept = default;
  ~parcel_party() = default;

  // For a sender: moves its value into a parcel.
  virtual parcel* pack() { return nullptr; }

  friend channel_core;
  failure error_;  // NOLINT(*-non-private-member-variables-in-classes): from packing
};

class alignas(64) channel_core : public cached_aligned {
 public:
  // `flat_size` is zero for values that are not flat.
  channel_core(std::size_t capacity, std::size_t flat_size);

  void add_handle() noexcept { handles_.fetch_add(1, std::memory_order_relaxed); }
  void drop_handle() noexcept;

  // As waiter::enlist(). If it may not wait, a party that returns false is in no queue.
  bool send_flat(channel_party& sender, bool may_wait) {
    lock_.lock();
    return send_locked(sender, may_wait);
  }
  bool receive_flat(channel_party& receiver, bool may_wait) noexcept {
    lock_.lock();
    return receive_locked(receiver, may_wait);
  }
  bool send_parcel(parcel_party& sender, bool may_wait) noexcept {
    lock_.lock();
    return send_parcel_locked(sender, may_wait);
  }
  bool receive_parcel(parcel_party& receiver, bool may_wait) noexcept {
    lock_.lock();
    return receive_parcel_locked(receiver, may_wait);
  }

  // The same four for a caller that has the lock. They let go of it.
  bool send_locked(channel_party& sender, bool may_wait);
  bool receive_locked(channel_party& receiver, bool may_wait) noexcept;
  bool send_parcel_locked(parcel_party& sender, bool may_wait) noexcept;
  bool receive_parcel_locked(parcel_party& receiver, bool may_wait) noexcept;

  // Under the lock. A partner may turn out to be an arm of a select that is over.
  [[nodiscard]] bool may_send() const noexcept {
    return closed_ || has_room() || (capacity_ == 0 && !receivers_.empty());
  }
  [[nodiscard]] bool may_receive() const noexcept {
    return size_ != 0 || (closed_ && promised_ == 0) || (capacity_ == 0 && !senders_.empty());
  }

  // Short cuts through the first two, for a party that may wait and is no arm of a select.
  template <std::size_t Size>
  bool send_alone(channel_party& sender, void* value);
  template <std::size_t Size>
  bool receive_alone(channel_party& receiver, void* value) noexcept;

  bool withdraw_sender(channel_party& sender) noexcept;
  bool withdraw_receiver(channel_party& receiver) noexcept;

  // For a value that was received and not used. It is next, even if the channel is full or closed.
  void put_back(parcel& unread) noexcept;
  void put_back_flat(const void* unread);

  void close(const std::exception_ptr& error) noexcept;
  [[nodiscard]] bool closed() noexcept;
  [[nodiscard]] std::size_t size() noexcept;
  [[nodiscard]] std::size_t capacity() const noexcept { return capacity_; }

  // What a send on a closed channel fails with.
  static failure closed_failure() noexcept;

 private:
  friend channel_party;

  // These are called with the lock, and let go of it.
  bool send_or_queue(channel_party& sender);
  bool receive_or_queue(channel_party& receiver) noexcept;
  bool refuse(channel_party& party) noexcept;
  bool refuse_receiver(channel_party& receiver) noexcept;
  bool wait_in(wait_queue& queue, channel_party& party, bool may_wait) noexcept;
  bool meet_or_wait(parcel_party& party, bool sending, bool may_wait) noexcept;

  // Under the lock.
  [[nodiscard]] std::byte* slot(std::size_t position, std::size_t bytes) const noexcept {
    return ring_.get() + ((first_ + position) & (slots_ - 1)) * bytes;
  }
  [[nodiscard]] std::byte* slot(std::size_t position) const noexcept {
    return slot(position, flat_size_);
  }
  void grow_ring();
  [[nodiscard]] bool has_room() const noexcept { return size_ + promised_ < capacity_; }
  parcel_party* promise_to_next_sender() noexcept;
  bool hand_to_receiver(parcel& packed, wake_list& woken) noexcept;
  parcel* pop_parcel() noexcept;
  void dismiss(wait_queue& queue, wake_list& woken) noexcept;
  void give_error(channel_party& receiver) noexcept;

  // Without it.
  static bool pass(channel_party& to, channel_party& from, std::size_t bytes,
                   channel_party& parked) noexcept;
  static parcel* pack(parcel_party& sender) noexcept;
  void keep_promises(parcel_party& first, bool first_is_parked) noexcept;

  // What a flat value needs comes first.
  biased_lock lock_;
  bool closed_ = false;
  bool ring_is_large_ = false;  // and so is given up when it runs empty
  const std::uint32_t flat_size_;
  std::size_t size_ = 0;
  wait_queue senders_;
  wait_queue receivers_;
  std::unique_ptr<std::byte[]> ring_;  // NOLINT(*-avoid-c-arrays)
  std::size_t slots_ = 0;              // zero or a power of two
  std::size_t first_ = 0;
  std::size_t usable_slots_ = 0;  // as many as the capacity allows; none once it is closed

  const std::size_t capacity_;
  parcel* oldest_ = nullptr;
  parcel* newest_ = nullptr;  // if there is an oldest
  std::size_t promised_ = 0;
  failure error_;  // what it was closed with; it does not change after that
  std::atomic<std::size_t> handles_{1};
};

template <std::size_t Size>
[[gnu::always_inline]] inline bool channel_core::send_alone(channel_party& sender, void* value) {
  lock_.lock();
  if (size_ < usable_slots_ && receivers_.empty()) {
    std::memcpy(slot(size_++, Size), value, Size);
    lock_.unlock();
    return true;
  }
  sender.item_ = value;
  return send_or_queue(sender);
}

template <std::size_t Size>
[[gnu::always_inline]] inline bool channel_core::receive_alone(channel_party& receiver,
                                                               void* value) noexcept {
  lock_.lock();
  // The last value of a large ring takes the ring with it.
  if (size_ > std::size_t{ring_is_large_} && senders_.empty()) {
    std::memcpy(value, slot(0, Size), Size);
    ++first_;
    --size_;
    lock_.unlock();
    return true;
  }
  receiver.item_ = value;
  return receive_or_queue(receiver);
}

inline channel_party::channel_party(channel_party&& other) noexcept
    : keeps_core_(true), core_(other.core_) {
  if (!std::exchange(other.keeps_core_, false)) core_->add_handle();
}

inline source_lock channel_party::guarded_by() noexcept { return core_->lock_; }

inline channel_party::~channel_party() {
  if (keeps_core_) core_->drop_handle();
}

}  // namespace weft::detail
