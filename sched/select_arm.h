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
// select_in_order and try_select must find arms *not* ready at one and the same instant. So in
// place of poll() they ask is_ready(), with the lock of every arm so far held, and then call
// poll_locked() on the first that is. An arm with no lock is asked is_ready(), and then polled. One
// that overrides none of these is only polled in its turn: it may overtake an arm that became ready
// just before it.
//
// Rules:
// 1. From enlist() on, an arm takes effect only after its claim() has succeeded. If the claim fails
//    the source keeps what it had, and enlist() returns false.
// 2. Once withdraw() returns, the source does not touch the arm, whatever the answer. Claiming
//    under the lock that withdraw() takes sees to that, and so does wait_queue.
// 3. An arm that was withdrawn may be polled and enlisted again.
// 4. try_select() never enlists, and may run outside any G: poll() and finish() cannot use self().
// 5. If a poll or enlist() throws, the arm must have had no effect. The select withdraws the others
//    and throws that, unless one of them has won meanwhile.
#pragma once

#include <concepts>
#include <type_traits>

#include <weft/sched/channel/source_lock.h>
#include <weft/sched/waiter.h>

namespace weft {

class select_arm : public waiter {
 protected:
  select_arm() = default;
  select_arm(select_arm&&) noexcept = default;
  ~select_arm() = default;

  // Takes effect and returns true if that needs no wait. It need not claim.
  virtual bool poll() = 0;

  // The lock without which the arm cannot become ready, if there is one.
  virtual source_lock guarded_by() noexcept { return {}; }
  // Called with that lock, and has no effect. False if poll() would fail. If it is true and
  // poll_locked() fails, that must have changed the answer.
  virtual bool is_ready() noexcept { return true; }
  // poll(), with the lock still held since is_ready(). It lets go of the lock, even if it throws.
  // As it stands, it suits an arm that has no effect.
  virtual bool poll_locked() {
    guarded_by().unlock();
    return true;
  }

  // For an arm that has won a wait: whether it has had no effect and is still ready. Timers and
  // descriptors are noticed late, so select_in_order may then pass it over for an earlier arm.
  virtual bool took_nothing() noexcept { return false; }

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
  bool polled_in_vain_ = false;
};

template <class A>
concept selectable = operation<A> && std::derived_from<std::remove_reference_t<A>, select_arm>;

}  // namespace weft
