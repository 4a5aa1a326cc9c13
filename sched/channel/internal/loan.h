// How a send uses an rvalue without moving from it early, and yet never outlives it.
//
// The argument of send() converts to a `loan`. That is a temporary made after the value, so it ends
// with the expression and just before the value can. The operation holds the `borrowed_value`.
// Usually the operation goes first, and the value has moved only if it was sent. If the loan ends
// first, it moves the value into a parcel, which the operation keeps.
//
// go() may have started the operation on another thread by then, so the two sides can race:
// 1. A side uses the value, or changes the links, only after turning the loan from `lent` to
//    `busy`. The other side spins meanwhile, for as long as one move takes.
// 2. That change is made under a lock that outlives both, chosen by the loan's address. A loan
//    clears `lender_` under it too, so a borrower that finds `lender_` set there may touch it.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include <weft/sched/channel/internal/channel_core.h>

namespace weft::detail {

// Moves the value at an address into a new parcel.
using packer = parcel* (*)(void* value);

class borrowed_value;

class loan {
 public:
  loan(void* value, packer pack) noexcept : value_(value), pack_(pack) {}
  loan(const loan&) = delete;
  loan& operator=(const loan&) = delete;
  ~loan() {
    // Pairs with the release in hand_back().
    if (state_.load(std::memory_order_acquire) != state::over) end();
  }

 private:
  friend borrowed_value;
  enum class state : std::uint8_t { lent, busy, over };

  void end() noexcept;
  // The last that a borrower touches of it. Pairs with every load of state_.
  void hand_back(state next) noexcept { state_.store(next, std::memory_order_release); }

  void* value_;
  packer pack_;
  borrowed_value* borrower_ = nullptr;
  std::atomic<state> state_{state::over};
};

class borrowed_value {
 public:
  explicit borrowed_value(loan& from) noexcept : lender_(&from) {
    from.borrower_ = this;
    from.hand_back(loan::state::lent);
  }
  borrowed_value(borrowed_value&& other) noexcept;
  borrowed_value& operator=(borrowed_value&&) = delete;
  ~borrowed_value();

  // Gives the value away. If that throws, the value is where it was.
  parcel* pack();
  [[nodiscard]] bool spent() const noexcept { return spent_; }
  // Null unless the loan has ended and the value is still here.
  [[nodiscard]] parcel* kept() const noexcept {
    return lender() == nullptr ? kept_.get() : nullptr;
  }

 private:
  friend loan;

  // Pairs with the release in loan::end().
  [[nodiscard]] loan* lender() const noexcept { return lender_.load(std::memory_order_acquire); }
  // Rule 1. Null once the loan has ended.
  loan* seize() noexcept;

  std::atomic<loan*> lender_{nullptr};
  std::unique_ptr<parcel> kept_;
  failure not_kept_;  // from the move at the end of the loan
  bool spent_ = false;
};

}  // namespace weft::detail
