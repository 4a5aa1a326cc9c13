// The io_uring poller. It uses the ring of whichever M holds its P: a connection waits there with a
// poll, and sockets move their bytes there in batches, with calls that never wait.
//
// A ring is frozen while its thread is stalled, and a frozen poll keeps its file open. So the P's
// epoll, which the ring polls in turn and which holds no file, has two uses:
// - When the P changes Ms, the waits that it left in the old ring move there. They move once,
//   however many Ms the P goes through next. Should such a connection be closed, it is shut down.
// - What shutdown() cannot end always waits there: a listener, a pipe, a datagram socket, and a
//   descriptor that others may share.
//
// Of thousands of connections that are ready, it receives from a few at a time, and leaves the rest
// in the backlog. So each is answered while its memory, and the kernel's, is still in the cache.
//
// On an M that can get no ring, it works as the epoll poller does.
#pragma once

#include <weft/io/driver/internal/epoll_poller.h>
#include <weft/io/driver/internal/ring.h>

namespace weft::detail {

class uring_poller final : public epoll_poller {
 public:
  void poll(thread_io& self) noexcept override;
  void sleep(thread_io& self, time_point until) noexcept override;

 private:
  // The keys of its requests in a ring. A slot's is its index plus `first_slot`.
  static constexpr std::uint32_t of_wake_up = 0, of_epoll = 1, first_slot = 2;
  static constexpr index usual_batch = 32;

  bool bind(ring& own) noexcept;
  void collect_from_epoll() noexcept;
  [[nodiscard]] bool has_crowd() const noexcept { return waiting_ > usual_batch || backlog() != 0; }
  [[nodiscard]] index batch_size() const noexcept;
  void poll_epoll() noexcept;
  bool plan(slot& begun) noexcept;
  void start(index at, bool is_alone) noexcept;
  void finish(std::uint32_t key, int outcome) noexcept;
  void abort(index at) noexcept override;

  ring* ring_ = nullptr;
  std::size_t waiting_ = 0;  // in that ring
  std::uint32_t round_ = 0;
  index receives_left_ = 0;                   // in this poll
  time_point polled_at_ = time_point::max();  // the end of the last poll, if there is a crowd
  bool epoll_was_ready_ = false;  // at the last look, so the next need not go by way of the ring
  // Under load the bytes have often come by the time that a request which expects to wait is made,
  // and then a poll is wasted. This is above zero while that is the usual case.
  int usually_ready_ = 0;
  int guesses_ = 0;  // in this round: those that were not ready, less those that were
};

}  // namespace weft::detail
