// A server loop with no framework: multishot receives into a ring of buffers, and answers sent in
// batches. Registered descriptors make no measurable difference; epoll, or a call for each send, is
// slower on many connections.
#pragma once

#include <liburing.h>
#include <unistd.h>

#include <array>
#include <concepts>
#include <csignal>
#include <cstdint>
#include <string_view>
#include <vector>

#include "loopback.h"

struct reply {
  // A view of the request, or of what lives on. It must fit in the socket's buffer.
  std::string_view bytes;
  bool closes = false;
};

class bare_server {
 public:
  explicit bare_server(int port) : listener_(listen_loopback(port)) {
    std::signal(SIGPIPE, SIG_IGN);
    checked(
        io_uring_queue_init(16384, &ring_, IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN),
        "io_uring");
    io_uring_register_ring_fd(&ring_);
    int error = 0;
    spare_ = io_uring_setup_buf_ring(&ring_, buffer_count, 0, 0, &error);
    checked(error, "the ring of buffers");
    for (unsigned id = 0; id < buffer_count; ++id) in_use_.push_back(id);
  }

  // Calls `respond(socket, request)` for what each receive gives.
  template <std::invocable<int, std::string_view> Respond>
  [[noreturn]] void run(Respond respond) {
    accept();
    for (;;) {
      // Sends end as they are submitted, and only then are receives given buffers.
      give_buffers_back();
      io_uring_submit_and_wait(&ring_, 1);
      gather_more();
      unsigned head = 0, seen = 0;
      io_uring_cqe* cqe = nullptr;
      io_uring_for_each_cqe(&ring_, head, cqe) {
        ++seen;
        complete(*cqe, respond);
      }
      io_uring_cq_advance(&ring_, seen);
    }
  }

 private:
  static constexpr unsigned buffer_count = 1024, buffer_size = 1024;
  enum step : std::uint64_t { accepted, received, sent };

  io_uring_sqe* next(step which, int fd) {
    if (io_uring_sq_space_left(&ring_) == 0) io_uring_submit(&ring_);
    io_uring_sqe* const sqe = io_uring_get_sqe(&ring_);
    sqe->user_data = which << 32 | fd;
    return sqe;
  }

  void accept() {
    io_uring_prep_multishot_accept(next(accepted, listener_), listener_, nullptr, nullptr, 0);
  }

  void receive(int fd) {
    io_uring_sqe* const sqe = next(received, fd);
    io_uring_prep_recv_multishot(sqe, fd, nullptr, 0, 0);
    sqe->flags |= IOSQE_BUFFER_SELECT;
    sqe->ioprio |= IORING_RECVSEND_POLL_FIRST;
    sqe->buf_group = 0;
  }

  void send(int fd, std::string_view bytes) {
    io_uring_sqe* const sqe = next(sent, fd);
    io_uring_prep_send(sqe, fd, bytes.data(), bytes.size(), MSG_DONTWAIT);
    sqe->flags |= IOSQE_CQE_SKIP_SUCCESS;
  }

  template <std::invocable<int, std::string_view> Respond>
  void complete(const io_uring_cqe& cqe, Respond& respond) {
    const auto which = cqe.user_data >> 32;
    const int fd = static_cast<int>(cqe.user_data);
    const bool goes_on = (cqe.flags & IORING_CQE_F_MORE) != 0;
    if (which == accepted) {
      if (cqe.res >= 0) receive(cqe.res);
      if (!goes_on) accept();
    } else if (which == received && cqe.res > 0) {
      const unsigned id = in_use_.emplace_back(cqe.flags >> IORING_CQE_BUFFER_SHIFT);
      const reply given = respond(fd, std::string_view(buffers_[id].data(), cqe.res));
      if (given.closes) {
        // The last bytes share a packet with the end of the stream.
        ::send(fd, given.bytes.data(), given.bytes.size(), MSG_MORE);
        shutdown(fd, SHUT_RDWR);
      } else if (!given.bytes.empty()) {
        send(fd, given.bytes);
      }
      if (!goes_on) receive(fd);
    } else if (which == received) {
      if (cqe.res == -ENOBUFS)
        receive(fd);
      else
        close(fd);
    }
  }

  // One call gives only so many completions, and larger batches cost less for each.
  void gather_more() {
    constexpr unsigned per_call = 20, most = 256;
    for (unsigned had = 0, has = 0;
         (has = io_uring_cq_ready(&ring_)) >= had + per_call && has < most;) {
      had = has;
      io_uring_get_events(&ring_);
    }
  }

  void give_buffers_back() {
    int added = 0;
    for (const unsigned id : in_use_)
      io_uring_buf_ring_add(spare_, buffers_[id].data(), buffer_size, id, buffer_count - 1,
                            added++);
    io_uring_buf_ring_advance(spare_, added);
    in_use_.clear();
  }

  int listener_;
  io_uring ring_;
  io_uring_buf_ring* spare_;
  std::vector<std::array<char, buffer_size>> buffers_{buffer_count};
  std::vector<unsigned> in_use_;
};
