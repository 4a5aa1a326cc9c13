// What all pollers share: the table of requests, the queue of those not yet handed over, and the
// inbox through which other threads reach them.
//
//           release()           poll()
//   held --------------> queued -------> in flight --deliver()--> complete() --> gone
//                          ^                                          |
//                          '----------------- again ------------------'
//
// A ticket is a slot's index and generation, so a late cancel never meets a later request. Every
// request ends in complete(), called from poll(); if it was cancelled before it took effect, with
// -ECANCELED. Adding one makes no system call, and allocates only when the table grows.
#pragma once

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <vector>

#include <weft/io/driver/internal/request.h>
#include <weft/sched/executor/internal/poller.h>
#include <weft/sched/sync/spinlock.h>

namespace weft::detail {

using ticket = std::uint64_t;

class io_poller : public poller {
 public:
  io_poller() noexcept { does_io_ = true; }

  // One that is `held` waits for release().
  ticket add(request& wanted, bool held) noexcept;

  // From any thread, which must keep the request from completing until the call returns.
  void release(ticket request) noexcept { send({request, false}); }
  void cancel(ticket request) noexcept { send({request, true}); }

  [[nodiscard]] bool busy() const noexcept final { return in_use_ != 0; }
  [[nodiscard]] bool has_unflushed() const noexcept final { return queued() + backlog() != 0; }
  [[nodiscard]] bool has_work() const noexcept override {
    return has_unflushed() || has_mail_.load(std::memory_order_relaxed);
  }

 protected:
  using index = std::uint32_t;
  static constexpr index none = ~index{0};

  struct slot {
    enum class phase : std::uint8_t { free, held, queued, in_flight };
    // What a queued request is to do next, or what one in flight is doing. One that was cancelled
    // while it was held may only end.
    enum class step : std::uint8_t { first, attempt, wait, wait_in_epoll, end };

    request* wanted = nullptr;
    std::uint32_t generation = 1;
    index next = none;  // among the queued, or the free
    phase state = phase::free;
    step doing = step::first;
    bool cancelled = false;
    // For io_uring: the round in which it began, if it expected a wait.
    std::uint32_t guessed_in = 0;
  };

  // Opens each poll().
  void read_inbox() noexcept;
  // Asks for a request that is in flight to end soon.
  virtual void abort(index at) noexcept = 0;
  // The outcome of one that was cancelled while it was queued or waiting.
  virtual int conclude_cancelled(request& /*wanted*/) noexcept { return -ECANCELED; }

  [[nodiscard]] index queued() const noexcept { return queued_.size(); }
  [[nodiscard]] const slot& oldest_queued() const noexcept { return slots[queued_.first]; }
  // Puts the oldest queued request in flight; or, if it was cancelled, ends it and gives `none`.
  index take_queued() noexcept;
  // These two are for a request in flight.
  void requeue(index at, slot::step next = slot::step::first) noexcept;
  void deliver(index at, int outcome) noexcept;

  // A second queue, for a request in flight whose attempt is put off.
  void add_to_backlog(index at) noexcept;
  [[nodiscard]] index backlog() const noexcept { return backlog_.size(); }
  // Puts the oldest in flight again, cancelled or not.
  index take_from_backlog() noexcept;

  [[nodiscard]] ticket ticket_of(index at) const noexcept {
    return ticket{slots[at].generation} << 32U | at;
  }

  std::vector<slot> slots;

 private:
  struct message {
    ticket request;
    bool cancels;
  };
  void send(message sent) noexcept;

  struct queue {
    [[nodiscard]] index size() const noexcept { return count.load(std::memory_order_relaxed); }
    index first = none;
    index last = none;
    std::atomic<index> count{0};
  };
  void push(queue& to, index at) noexcept;
  index pop(queue& from) noexcept;

  index first_free_ = none;
  queue queued_;
  queue backlog_;
  index in_use_ = 0;

  std::atomic<bool> has_mail_{false};
  spinlock inbox_lock_;
  std::vector<message> inbox_;
  std::vector<message> opened_;
};

}  // namespace weft::detail
