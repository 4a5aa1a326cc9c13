// Lets one G cancel a stretch of another's work, be that under way or still to come.
#pragma once

#include <weft/sched/executor/internal/routine.h>
#include <weft/sched/sync/spinlock.h>

namespace weft::http::detail {

class interrupt_slot {
 public:
  // The stretch, for one G at a time. It must not span a co_yield.
  class stretch {
   public:
    explicit stretch(interrupt_slot& in) noexcept : in_(in) {
      node_.enter(*weft::detail::current_routine(), false);
      const spin_guard hold(in_.lock_);
      in_.node_ = &node_;
      if (in_.has_fired_) node_.cancel();
    }
    stretch(const stretch&) = delete;
    stretch& operator=(const stretch&) = delete;
    ~stretch() {
      {
        const spin_guard hold(in_.lock_);
        in_.node_ = nullptr;
      }
      node_.leave();
    }

   private:
    interrupt_slot& in_;
    weft::detail::nested_scope node_;
  };

  // For good, and from any thread.
  void fire() noexcept {
    const spin_guard hold(lock_);
    has_fired_ = true;
    if (node_ != nullptr) node_->cancel();
  }
  [[nodiscard]] bool has_fired() noexcept {
    const spin_guard hold(lock_);
    return has_fired_;
  }

 private:
  spinlock lock_;
  bool has_fired_ = false;
  weft::detail::cancel_node* node_ = nullptr;
};

}  // namespace weft::http::detail
