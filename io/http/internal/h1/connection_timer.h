// All that may interrupt a server's connection from outside its G: the end of its idle time, a
// server that drains, and the moment to begin watching the client of a long handler.
//
// It is one timer, which a busy connection seldom touches. The G only notes what it is doing, and a
// timer that fires for a deadline which has since moved sets itself again.
//
//   the G is         the timer fires                  drain()
//   idle             interrupts it at the deadline    interrupts it, so that it waits less
//   at work          has the client_watch look        is noted
//   otherwise busy   does nothing                     is noted
//
// Interrupting cancels a node under which the G runs for as long as this object lives.
#pragma once

#include <atomic>

#include <weft/io/http/internal/server/service.h>
#include <weft/sched/executor/internal/routine.h>
#include <weft/sched/sync/spinlock.h>
#include <weft/sched/time/internal/timer.h>

namespace weft::http::detail {

class client_watch;

class connection_timer final : weft::detail::timer, public listed_connection {
 public:
  // These are for the connection's G.
  connection_timer();
  connection_timer(const connection_timer&) = delete;
  connection_timer& operator=(const connection_timer&) = delete;
  ~connection_timer();

  // `since` is when it answered last, or time_point::max(). False if it has begun to drain since
  // `was_draining` was read, and is not idle.
  [[nodiscard]] bool begin_idle(time_point since, time_point until, bool was_draining);
  // True if it was interrupted, which is then over.
  bool end_idle() noexcept;

  void begin_work(client_watch& watch);
  // True if the watch was told to look.
  [[nodiscard]] bool end_work() noexcept;

  // From any thread.
  [[nodiscard]] bool is_draining() const noexcept {
    return is_draining_.load(std::memory_order_relaxed);
  }
  void drain() noexcept override;
  void drain_if_idle_since(time_point latest) noexcept override;
  void cancel_work() noexcept { node_.cancel(); }

 private:
  void fire() noexcept override;
  void set_for(time_point due, client_watch* at_work);
  // Under the lock.
  void begin_draining() noexcept;
  void interrupt() noexcept;

  weft::detail::nested_scope node_;
  spinlock lock_;
  std::atomic<bool> is_draining_ = false;  // written under the lock
  bool was_set_ = false;                   // the G's own

  // The rest is under the lock.
  bool is_idle_ = false;
  bool was_interrupted_ = false;
  bool is_due_soon_ = false;         // soon enough for work that begins now
  client_watch* at_work_ = nullptr;  // until it is told to look
  time_point due_ = time_point::max();
  time_point idle_since_;
  time_point idle_until_;
};

}  // namespace weft::http::detail
