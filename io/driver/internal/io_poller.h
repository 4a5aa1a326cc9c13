// What all pollers share: the table of requests, and the queue of those not yet handed over.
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
#include <cstdint>
#include <memory>
#include <vector>

#include <weft/io/driver/internal/request.h>
#include <weft/sched/executor/internal/poller.h>

namespace weft::detail {

class io_poller : public poller {
 public:
  // One that is `held` waits for release().
  ticket add(request& wanted, bool held) noexcept;
  void release(ticket request) noexcept final;
  void cancel(ticket request) noexcept final;

  // Whether it can be given action::file.
  [[nodiscard]] virtual bool takes_files() const noexcept { return false; }

  [[nodiscard]] bool busy() const noexcept final { return in_use_ != 0; }
  [[nodiscard]] bool has_unflushed() const noexcept override {
    return queued_.load(std::memory_order_relaxed) != 0;
  }

 protected:
  using index = std::uint32_t;
  static constexpr index none = ~index{0};

  struct slot {
    enum class phase : std::uint8_t { free, held, queued, in_flight };

    request* wanted = nullptr;
    submitter* flusher = nullptr;  // for io_uring
    std::uint32_t generation = 1;
    index next = none;  // among the queued, or the free
    phase state = phase::free;
    bool cancelled = false;
    bool awaits_readiness = false;  // for io_uring
  };

  // Asks for a request that is in flight to end soon.
  virtual void abort(index at) noexcept = 0;

  [[nodiscard]] index queued() const noexcept { return queued_.load(std::memory_order_relaxed); }
  // Puts the oldest queued request in flight; or, if it was cancelled, ends it and gives `none`.
  index take_queued() noexcept;
  // For a request in flight.
  void requeue(index at) noexcept;
  void deliver(index at, int outcome) noexcept;

  [[nodiscard]] ticket ticket_of(index at) const noexcept {
    return ticket{slots[at].generation} << 32U | at;
  }
  // `none` if that request has ended.
  [[nodiscard]] index find(ticket request) const noexcept {
    const auto at = static_cast<index>(request);
    return ticket_of(at) == request ? at : none;
  }

  std::vector<slot> slots;

 private:
  index first_free_ = none;
  index first_queued_ = none;
  index last_queued_ = none;
  std::atomic<index> queued_{0};
  index in_use_ = 0;
};

// These throw a std::system_error that says why the kernel cannot give one.
std::unique_ptr<io_poller> make_uring_poller(unsigned entries);
std::unique_ptr<io_poller> make_epoll_poller();

}  // namespace weft::detail
