// What the scheduler needs from I/O and from a clock. io/ implements both, over io_uring, epoll or
// a simulation, and adds the calls that sockets need.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string_view>

#include <weft/sched/executor/internal/counter.h>
#include <weft/sched/time/clock.h>

namespace weft::detail {

class processor;

// A thread as the kernel sees it. io_uring finishes a request on the thread that flushed it, so one
// with requests in flight must neither block nor exit. A poller without that tie leaves this alone.
struct submitter {
  [[nodiscard]] bool has_requests() const noexcept {
    return reaped.get() + reaped_by_others.load(std::memory_order_acquire) != flushed.get();
  }

  counter flushes;
  counter flushed;
  counter reaped;
  // Adding to it, with release, is the last thing that another thread does to a submitter.
  std::atomic<std::uint64_t> reaped_by_others{0};
};

// Names one request for good: a later one never has the same ticket.
using ticket = std::uint64_t;

// One for each P. Only the P's owner calls it, except where noted.
class poller {
 public:
  poller() = default;
  poller(const poller&) = delete;
  poller& operator=(const poller&) = delete;
  virtual ~poller() = default;

  // Flushes submissions and delivers completions, without waiting. Cheap if there are none.
  virtual void poll(submitter& self) noexcept = 0;

  // Lets a request that was held back go ahead.
  virtual void release(ticket request) noexcept = 0;

  // Hastens a request's completion, which a later poll() delivers. Nothing happens if it has
  // completed already.
  virtual void cancel(ticket request) noexcept = 0;

  // Takes the requests that `leaving` flushed back from the kernel and submits them again.
  virtual void evict(const submitter* /*leaving*/) noexcept {}

  // Whether any request has yet to complete.
  [[nodiscard]] virtual bool busy() const noexcept = 0;

  // Whether the owner must poll again before it sleeps.
  [[nodiscard]] virtual bool has_unflushed() const noexcept = 0;

  // From any thread: whether poll() would do anything.
  [[nodiscard]] virtual bool has_work() const noexcept = 0;

  // Readable while there are completions.
  [[nodiscard]] virtual int descriptor() const noexcept = 0;
};

// One for each runtime. The defaults serve a plain thread in wait(): the real clock, and no poller
// until its first I/O makes one on epoll.
class backend {
 public:
  backend() = default;
  backend(const backend&) = delete;
  backend& operator=(const backend&) = delete;
  virtual ~backend() = default;

  [[nodiscard]] virtual std::string_view name() const noexcept { return "epoll"; }
  virtual std::unique_ptr<poller> make_poller() { return nullptr; }

  [[nodiscard]] virtual time_point now() const noexcept { return std::chrono::steady_clock::now(); }

  // Sleeps until `until`, a completion, or a ring of the P's bell. It may return early.
  virtual void sleep(processor& sleeper, time_point until) noexcept;
};

}  // namespace weft::detail
