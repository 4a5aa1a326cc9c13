// What an operation derives from, in place of weft::waiter, to be an arm of a select. It adds
// poll() to a waiter's enlist() and withdraw().
//
// A select does not call an arm's start(). It makes these calls, all from the selecting G:
//
//   reserve()    on every arm
//   poll()       on one arm after another, until one takes effect
//   enlist()     if none did: on one arm after another, until one is claimed
//   withdraw()   on each arm that was enlisted and is not the winner; the answer is ignored
//   pass_over()  on each arm but the winner
//   finish()     on the winner
//
// Rules:
// 1. From enlist() on, an arm takes effect only after its claim() has succeeded. If the claim fails
//    the source keeps what it had, and enlist() returns false.
// 2. Once withdraw() returns, the source does not touch the arm, whatever the answer. Claiming
//    under the lock that withdraw() takes sees to that, and so does wait_queue.
// 3. An arm that was withdrawn may be polled and enlisted again.
// 4. try_select() never enlists, and may run outside any G: poll() and finish() cannot use self().
// 5. If poll() or enlist() throws, the arm must have had no effect. The select withdraws the others
//    and throws that, unless one of them has won meanwhile.
#pragma once

#include <concepts>
#include <type_traits>

#include <weft/sched/waiter.h>

namespace weft {

class select_arm : public waiter {
 protected:
  select_arm() = default;
  select_arm(select_arm&&) noexcept = default;
  ~select_arm() = default;

  // Takes effect and returns true if that needs no wait. It need not claim.
  virtual bool poll() = 0;

  // For an object that one G at a time may await: marks it as in use, or throws. Either finish() or
  // pass_over() ends that.
  virtual void reserve() {}
  virtual void pass_over() noexcept {}

  // For an enlist() that may claim and then find that it cannot take effect after all, as when two
  // selects meet. If this arm holds the claim, returns true; so must enlist(), and the select
  // starts again.
  bool retract() noexcept {
    retracted_ = choice_ != nullptr && choice_->load(std::memory_order_relaxed) == this;
    return retracted_;
  }

 private:
  friend class detail::selection;
  bool retracted_ = false;
};

template <class A>
concept selectable = operation<A> && std::derived_from<std::remove_reference_t<A>, select_arm>;

}  // namespace weft
