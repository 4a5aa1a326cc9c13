// The epoll poller: it makes each call itself, and watches a descriptor only after that would have
// waited.
//
// A watch is one-shot and lasts as long as the wait. So a socket belongs to no P, and its reader
// and writer may wait on different ones. An endpoint has at most one request in flight each way,
// but any number of Gs may wait for another library's descriptor, so each way has a list.
#pragma once

#include <sys/epoll.h>

#include <array>
#include <memory_resource>
#include <unordered_map>
#include <vector>

#include <weft/io/driver/internal/descriptor.h>
#include <weft/io/driver/internal/io_poller.h>

namespace weft::detail {

class epoll_poller : public io_poller {
 public:
  void poll(thread_io& self) noexcept override;
  void sleep(thread_io& self, time_point until) noexcept override;
  void interrupt() noexcept final { wake_up.set(); }
  [[nodiscard]] bool has_work() const noexcept final;

  // One of these is readable whenever sleep() would return.
  owned_descriptor epoll{epoll_create1(EPOLL_CLOEXEC), "weft: epoll_create1"};
  event_descriptor wake_up;
  timer_descriptor alarm;

 protected:
  // The monitor cannot take a P while it polls, so one poll takes on only so much. This gives the
  // request's part of that, which is about the bytes that it may copy.
  static std::int64_t cost_of(const request& wanted) noexcept;
  static constexpr std::int64_t budget = std::int64_t{16} << 20U;

  // For a request in flight that is not being watched: ends it, or has it watched.
  void advance(index at, bool try_first) noexcept;
  [[nodiscard]] bool is_watching() const noexcept { return !watches_.empty() || has_left_watches_; }
  // Queues the requests whose descriptors are ready.
  void collect() noexcept;
  void abort(index at) noexcept override;

 private:
  // The first of each list.
  struct watch {
    index input = none;
    index output = none;
  };
  struct link {
    index previous = none;
    index next = none;
  };

  index& first_of(const request& wanted) noexcept;
  void enlist(index at) noexcept;
  void forget(index at) noexcept;
  int rearm(handle target) noexcept;

  std::pmr::unsynchronized_pool_resource memory_;
  std::pmr::unordered_map<handle, watch> watches_{&memory_};
  std::vector<link> links_;        // by slot
  bool has_left_watches_ = false;  // in the kernel, where each may yet fire once, for nobody
  std::array<epoll_event, 128> events_{};
};

}  // namespace weft::detail
