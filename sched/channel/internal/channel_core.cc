#include <weft/sched/channel/internal/channel_core.h>

#include <algorithm>
#include <cstring>
#include <mutex>
#include <utility>

#include <weft/core/generator/yielding.h>
#include <weft/core/greenlet.h>
#include <weft/sched/channel/channel.h>

namespace weft::detail {
namespace {

// A ring larger than this is given up when it runs empty, unless the capacity calls for it.
constexpr std::size_t most_idle_slots = 4096;

channel_party* party(waiter* queued) noexcept { return static_cast<channel_party*>(queued); }

// The usual sizes need no call. The asm keeps compilers from merging the branches into one.
[[gnu::always_inline]] inline void copy(void* to, const void* from, std::size_t size) noexcept {
  const auto as = [&](auto word) {
    std::memcpy(&word, from, sizeof word);
    asm("" : "+r"(word));
    std::memcpy(to, &word, sizeof word);
  };
  if (size == sizeof(std::uint64_t))
    as(std::uint64_t{});
  else if (size == sizeof(std::uint32_t))
    as(std::uint32_t{});
  else
    std::memcpy(to, from, size);
}

// The exceptions that only unwind their own G or generator mean nothing in another.
failure error_for_receivers(const std::exception_ptr& error) noexcept {
  if (!error) return {};
  try {
    try {
      std::rethrow_exception(error);
    } catch (const cancelled&) {
      throw channel_cut_off();
    } catch (const generator_exit&) {
      throw channel_cut_off();
    } catch (const greenlet_exit&) {
      throw channel_cut_off();
    }
  } catch (...) {
    return failure(std::current_exception());
  }
}

bool is_cut_off(const std::exception_ptr& error) noexcept {
  try {
    std::rethrow_exception(error);
  } catch (const channel_cut_off&) {
    return true;
  } catch (...) {
    return false;
  }
}

}  // namespace

failure cancelled_with_sender(failure why) noexcept {
  routine* const self = current_routine();
  const bool together = self != nullptr && why.is_error() && is_cut_off(why.exception()) &&
                        std::ranges::all_of(why.later_errors(), is_cut_off) &&
                        self->is_being_cancelled();
  return together ? failure::cancellation() : std::move(why);
}

failure channel_party::take_error() noexcept {
  closed_ = failed_ = false;
  return cancelled_with_sender(core_->error_);
}

void channel_party::raise_error() { take_error().raise(); }

channel_core::channel_core(std::size_t capacity, std::size_t flat_size)
    : flat_size_(static_cast<std::uint32_t>(flat_size)), capacity_(capacity) {
  if (capacity > unbounded) throw_misuse("weft::channel: the capacity is negative");
}

// Each decrement pairs with the last one, which must see all that the other handles did.
void channel_core::drop_handle() noexcept {
  while (handles_.fetch_sub(1, std::memory_order_acq_rel) == 1) {
    lock_.lock();
    parcel* const unread = pop_parcel();
    lock_.unlock();
    if (unread == nullptr) {
      delete this;
      return;
    }
    // The value's destructor may use the channel, and even copy the handle that is going.
    add_handle();
    delete unread;
  }
}

bool channel_core::refuse(channel_party& party) noexcept {
  lock_.unlock();
  party.closed_ = party.claim();
  return party.closed_;
}

bool channel_core::refuse_receiver(channel_party& receiver) noexcept {
  if (!refuse(receiver)) return false;
  give_error(receiver);
  return true;
}

// The receiver reads the error once it runs, when the last handle may have gone.
void channel_core::give_error(channel_party& receiver) noexcept {
  if (!error_) return;
  receiver.failed_ = true;
  if (!std::exchange(receiver.keeps_core_, true)) add_handle();
}

[[gnu::always_inline]] inline bool channel_core::wait_in(wait_queue& queue, channel_party& party,
                                                         bool may_wait) noexcept {
  const bool retracted = party.retract();
  if (may_wait && !retracted) queue.push(party);
  lock_.unlock();
  return retracted;
}

// These two take the usual ends of an unbuffered exchange with few registers to save.
bool channel_core::send_or_queue(channel_party& sender) {
  if (channel_party* const receiver = party(receivers_.pop_unshared())) {
    const std::size_t bytes = flat_size_;
    lock_.unlock();
    return pass(*receiver, sender, bytes, *receiver);
  }
  if (closed_ || size_ != capacity_ || !receivers_.empty()) return send_locked(sender, true);
  senders_.push(sender);
  lock_.unlock();
  return false;
}

bool channel_core::receive_or_queue(channel_party& receiver) noexcept {
  if (size_ != 0 || closed_) return receive_locked(receiver, true);
  if (channel_party* const sender = party(senders_.pop_unshared())) {
    const std::size_t bytes = flat_size_;
    lock_.unlock();
    return pass(receiver, *sender, bytes, *sender);
  }
  if (!senders_.empty()) return receive_locked(receiver, true);
  receivers_.push(receiver);
  lock_.unlock();
  return false;
}

[[gnu::noinline]] bool channel_core::pass(channel_party& to, channel_party& from, std::size_t bytes,
                                          channel_party& parked) noexcept {
  copy(to.item_, from.item_, bytes);
  parked.wake();
  return true;
}

[[gnu::noinline]] bool channel_core::send_locked(channel_party& sender, bool may_wait) {
  if (closed_) [[unlikely]]
    return refuse(sender);
  if (!receivers_.empty()) {
    if (channel_party* const receiver = party(receivers_.claim_partner(sender))) {
      const std::size_t bytes = flat_size_;
      lock_.unlock();
      return pass(*receiver, sender, bytes, *receiver);
    }
  }
  if (size_ >= capacity_) return wait_in(senders_, sender, may_wait);
  if (size_ == slots_) [[unlikely]]
    grow_ring();
  const bool claimed = sender.claim();
  if (claimed) copy(slot(size_++), sender.item_, flat_size_);
  lock_.unlock();
  return claimed;
}

[[gnu::noinline]] bool channel_core::receive_locked(channel_party& receiver,
                                                    bool may_wait) noexcept {
  const std::size_t bytes = flat_size_;
  if (size_ == 0) {
    if (channel_party* const sender = party(senders_.claim_partner(receiver))) {
      lock_.unlock();
      return pass(receiver, *sender, bytes, *sender);
    }
    return closed_ ? refuse_receiver(receiver) : wait_in(receivers_, receiver, may_wait);
  }
  if (!receiver.claim()) {
    lock_.unlock();
    return false;
  }
  copy(receiver.item_, slot(0), bytes);
  ++first_;
  if (channel_party* const sender = size_ > capacity_ ? nullptr : party(senders_.claim_next())) {
    copy(slot(size_ - 1), sender->item_, bytes);
    lock_.unlock();
    sender->wake();
    return true;
  }
  if (--size_ == 0 && ring_is_large_) [[unlikely]] {
    const auto idle = std::move(ring_);
    slots_ = usable_slots_ = 0;
    ring_is_large_ = false;
    lock_.unlock();
    return true;
  }
  lock_.unlock();
  return true;
}

// The ring is full. If this throws, it has let go of the lock.
void channel_core::grow_ring() {
  const std::size_t slots = std::max(slots_ * 2, std::size_t{capacity_ < 4 ? 1U : 4U});
  decltype(ring_) larger;
  try {
    // NOLINTNEXTLINE(*-avoid-c-arrays)
    larger = std::make_unique_for_overwrite<std::byte[]>(slots * flat_size_);
  } catch (...) {
    lock_.unlock();
    throw;
  }
  if (size_ != 0) {
    std::byte* const end = ring_.get() + slots_ * flat_size_;
    std::rotate_copy(ring_.get(), slot(0), end, larger.get());
  }
  ring_ = std::move(larger);
  slots_ = slots;
  usable_slots_ = closed_ ? 0 : std::min(slots, capacity_);
  ring_is_large_ = slots > most_idle_slots && (capacity_ == unbounded || slots / 2 >= capacity_);
  first_ = 0;
}

bool channel_core::send_parcel_locked(parcel_party& sender, bool may_wait) noexcept {
  if (closed_) return refuse(sender);
  if (capacity_ == 0) return meet_or_wait(sender, true, may_wait);
  if (!has_room()) return wait_in(senders_, sender, may_wait);
  const bool claimed = sender.claim();
  if (claimed) ++promised_;
  lock_.unlock();
  if (claimed) keep_promises(sender, false);
  return claimed;
}

bool channel_core::receive_parcel_locked(parcel_party& receiver, bool may_wait) noexcept {
  if (size_ == 0) {
    if (closed_ && promised_ == 0) return refuse_receiver(receiver);
    if (capacity_ == 0) return meet_or_wait(receiver, false, may_wait);
    return wait_in(receivers_, receiver, may_wait);
  }
  if (!receiver.claim()) {
    lock_.unlock();
    return false;
  }
  receiver.item_ = pop_parcel();
  parcel_party* const sender = promise_to_next_sender();
  lock_.unlock();
  if (sender != nullptr) keep_promises(*sender, true);
  return true;
}

bool channel_core::meet_or_wait(parcel_party& party, bool sending, bool may_wait) noexcept {
  waiter* const found = (sending ? receivers_ : senders_).claim_partner(party);
  if (found == nullptr) return wait_in(sending ? senders_ : receivers_, party, may_wait);
  lock_.unlock();
  auto& partner = static_cast<parcel_party&>(*found);
  parcel_party& sender = sending ? party : partner;
  parcel_party& receiver = sending ? partner : party;
  receiver.item_ = pack(sender);
  if (sender.error_) receiver.error_ = sender.error_;
  partner.wake();
  return true;
}

// Null if it failed.
parcel* channel_core::pack(parcel_party& sender) noexcept {
  try {
    return sender.pack();
  } catch (...) {
    sender.error_ = failure::current();
    return nullptr;
  }
}

// Steps 2 and 3 for a sender, and for each one that gets a place as a result.
void channel_core::keep_promises(parcel_party& first, bool first_is_parked) noexcept {
  wake_list woken;
  for (parcel_party* sender = &first; sender != nullptr;) {
    parcel* const packed = pack(*sender);
    if (sender != &first || first_is_parked) woken.add(*sender);
    const std::lock_guard hold(lock_);
    --promised_;
    if (packed != nullptr && !hand_to_receiver(*packed, woken)) {
      (size_++ == 0 ? oldest_ : newest_->next) = packed;
      newest_ = packed;
    }
    if (closed_ && promised_ == 0) dismiss(receivers_, woken);
    sender = promise_to_next_sender();
  }
}

parcel_party* channel_core::promise_to_next_sender() noexcept {
  auto* const sender = static_cast<parcel_party*>(has_room() ? senders_.claim_next() : nullptr);
  if (sender != nullptr) ++promised_;
  return sender;
}

bool channel_core::hand_to_receiver(parcel& packed, wake_list& woken) noexcept {
  channel_party* const receiver = party(receivers_.claim_next());
  if (receiver == nullptr) return false;
  receiver->item_ = &packed;
  woken.add(*receiver);
  return true;
}

// Null if there is none.
parcel* channel_core::pop_parcel() noexcept {
  parcel* const popped = oldest_;
  if (popped == nullptr) return nullptr;
  oldest_ = std::exchange(popped->next, nullptr);
  --size_;
  return popped;
}

void channel_core::put_back(parcel& unread) noexcept {
  wake_list woken;
  const std::lock_guard hold(lock_);
  if (hand_to_receiver(unread, woken)) return;
  if (size_++ == 0) newest_ = &unread;
  unread.next = std::exchange(oldest_, &unread);
}

void channel_core::put_back_flat(const void* unread) {
  wake_list woken;
  lock_.lock();
  if (channel_party* const receiver = party(receivers_.claim_next())) {
    copy(receiver->item_, unread, flat_size_);
    woken.add(*receiver);
  } else {
    if (size_ == slots_) grow_ring();
    --first_;
    ++size_;
    copy(slot(0), unread, flat_size_);
  }
  lock_.unlock();
}

bool channel_core::withdraw_sender(channel_party& sender) noexcept {
  return wait_queue::withdraw(sender, &senders_, &lock_);
}

bool channel_core::withdraw_receiver(channel_party& receiver) noexcept {
  return wait_queue::withdraw(receiver, &receivers_, &lock_);
}

void channel_core::dismiss(wait_queue& queue, wake_list& woken) noexcept {
  while (channel_party* const next = party(queue.claim_next())) {
    next->closed_ = true;
    if (&queue == &receivers_) give_error(*next);
    woken.add(*next);
  }
}

void channel_core::close(const std::exception_ptr& error) noexcept {
  failure why = error_for_receivers(error);
  wake_list woken;
  const std::lock_guard hold(lock_);
  if (std::exchange(closed_, true)) return;
  error_ = std::move(why);
  usable_slots_ = 0;
  dismiss(senders_, woken);
  if (promised_ == 0) dismiss(receivers_, woken);
}

bool channel_core::closed() noexcept {
  const std::lock_guard hold(lock_);
  return closed_;
}

std::size_t channel_core::size() noexcept {
  const std::lock_guard hold(lock_);
  return size_;
}

failure channel_core::closed_failure() noexcept {
  try {
    const channel_closed error;
    return {std::make_exception_ptr(error), error.code()};
  } catch (...) {
    return failure::current();
  }
}

}  // namespace weft::detail
