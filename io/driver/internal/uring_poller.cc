// The io_uring poller: one ring for each P.
//
// Requests enter the ring only inside poll(), just before the system call. So each is known to
// belong to the thread that flushed it, the ring's size limits nothing but a batch, and a cancel
// finds a request either in our queue or in the kernel.
//
// Pipes and terminals use the ring only to wait, and the call is made here: the ring would raise
// SIGPIPE, and would read a terminal on a thread of the kernel's.
//
// The ring has COOP_TASKRUN, and not DEFER_TASKRUN, which would tie it to one thread for good.
#include <liburing.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <system_error>
#include <utility>
#include <vector>

#include <weft/io/driver/internal/io_poller.h>
#include <weft/io/driver/internal/io_system.h>
#include <weft/io/fs/internal/file_call.h>
#include <weft/sched/internal/process.h>

namespace weft::detail {
namespace {

[[noreturn]] void refuse(int error) {
  const char* why = "weft: io_uring cannot be set up";
  if (error == EPERM || error == EACCES)
    why = "weft: io_uring is denied, by a seccomp filter or kernel.io_uring_disabled";
  else if (error == ENOSYS)
    why = "weft: io_uring is missing from this kernel, or hidden by a seccomp filter";
  else if (error == EINVAL || error == EOPNOTSUPP)
    why = "weft: this kernel's io_uring is too old; Linux 5.19 is needed";
  else if (error == ENOMEM)
    why = "weft: io_uring has no memory for its rings; is RLIMIT_MEMLOCK low?";
  throw std::system_error(error, std::system_category(), why);
}

unsigned shared_word(unsigned* word) noexcept {
  return std::atomic_ref(*word).load(std::memory_order_relaxed);
}

class uring_poller final : public io_poller {
 public:
  explicit uring_poller(unsigned entries) {
    io_uring_params wanted{};
    wanted.flags = IORING_SETUP_COOP_TASKRUN | IORING_SETUP_TASKRUN_FLAG | IORING_SETUP_SUBMIT_ALL |
                   IORING_SETUP_CQSIZE | IORING_SETUP_CLAMP;
    wanted.cq_entries = entries * 8;
    if (const int error = io_uring_queue_init_params(entries, &ring_, &wanted); error < 0)
      refuse(-error);
    // A kernel that knows those flags has every operation used here, but a filter may still deny
    // the call that submits them.
    constexpr unsigned needed = IORING_FEAT_NODROP | IORING_FEAT_FAST_POLL;
    const int error =
        (wanted.features & needed) == needed ? io_uring_get_events(&ring_) : -EOPNOTSUPP;
    if (error < 0) {
      io_uring_queue_exit(&ring_);
      refuse(-error);
    }
  }
  ~uring_poller() override { io_uring_queue_exit(&ring_); }

  void poll(submitter& self) noexcept override {
    index left = queued();
    do {
      fill(self, left);
      if (io_uring_sq_ready(&ring_) != 0 || kernel_has_more()) enter(self);
      reap(self);
    } while (left != 0 && io_uring_sq_ready(&ring_) == 0);
  }

  void evict(const submitter* leaving) noexcept override {
    for (index at = 0; at < slots.size(); ++at)
      if (slots[at].state == slot::phase::in_flight && slots[at].flusher == leaving) abort(at);
  }

  [[nodiscard]] bool has_unflushed() const noexcept override {
    return io_poller::has_unflushed() || !aborts_.empty() || io_uring_sq_ready(&ring_) != 0;
  }

  [[nodiscard]] bool has_work() const noexcept override {
    return queued() != 0 || kernel_has_more() ||
           shared_word(ring_.cq.ktail) != shared_word(ring_.cq.khead);
  }

  [[nodiscard]] bool takes_files() const noexcept override { return true; }

  [[nodiscard]] int descriptor() const noexcept override { return ring_.ring_fd; }

 private:
  static constexpr ticket of_a_cancel = ~ticket{0};

  void abort(index at) noexcept override { aborts_.push_back(ticket_of(at)); }

  // Completions that it will post only when it is entered.
  [[nodiscard]] bool kernel_has_more() const noexcept {
    return (shared_word(ring_.sq.kflags) & (IORING_SQ_TASKRUN | IORING_SQ_CQ_OVERFLOW)) != 0;
  }

  void fill(submitter& self, index& left) noexcept {
    for (; !aborts_.empty() && io_uring_sq_space_left(&ring_) != 0; aborts_.pop_back()) {
      io_uring_sqe* const entry = io_uring_get_sqe(&ring_);
      io_uring_prep_cancel64(entry, aborts_.back(), 0);
      io_uring_sqe_set_data64(entry, of_a_cancel);
    }
    for (; left != 0 && io_uring_sq_space_left(&ring_) != 0; --left) {
      const index at = take_queued();
      if (at == none || made_directly(at)) continue;
      io_uring_sqe* const entry = io_uring_get_sqe(&ring_);
      prepare(*entry, slots[at]);
      io_uring_sqe_set_data64(entry, ticket_of(at));
      slots[at].flusher = &self;
      self.flushed.add();
    }
  }

  bool made_directly(index at) noexcept {
    using action = request::action;
    request& wanted = *slots[at].wanted;
    if (wanted.what != action::read && wanted.what != action::write &&
        wanted.what != action::write_message)
      return false;
    const int outcome = kernel_system().attempt(wanted);
    slots[at].awaits_readiness = outcome == -EAGAIN;
    if (outcome != -EAGAIN) deliver(at, outcome);
    return outcome != -EAGAIN;
  }

  static void prepare(io_uring_sqe& entry, const file_call& call) noexcept {
    using kind = file_call::kind;
    switch (call.what) {
      case kind::open:
        io_uring_prep_openat(&entry, call.target, call.path, call.flags, call.mode);
        break;
      case kind::read:
        io_uring_prep_read(&entry, call.target, call.data, call.size, call.offset);
        break;
      case kind::write:
        io_uring_prep_write(&entry, call.target, call.data, call.size, call.offset);
        break;
      case kind::sync: io_uring_prep_fsync(&entry, call.target, 0); break;
      case kind::sync_data: io_uring_prep_fsync(&entry, call.target, IORING_FSYNC_DATASYNC); break;
      case kind::stat:
        io_uring_prep_statx(&entry, call.target, call.path, call.flags, STATX_BASIC_STATS,
                            static_cast<struct statx*>(call.data));
        break;
      case kind::rename:
        io_uring_prep_renameat(&entry, call.target, call.path, call.target, call.new_path, 0);
        break;
      case kind::remove: io_uring_prep_unlinkat(&entry, call.target, call.path, call.flags); break;
    }
  }

  static void prepare(io_uring_sqe& entry, const slot& from) noexcept {
    using action = request::action;
    request& wanted = *from.wanted;
    const int target = static_cast<int>(wanted.target);
    const action readiness = wanted.is_output() ? action::writable : action::readable;
    switch (from.awaits_readiness ? readiness : wanted.what) {
      case action::receive:
        // Not POLL_FIRST: under load, the data has often come by the time that the ring is flushed.
        io_uring_prep_recv(&entry, target, wanted.data, wanted.size, 0);
        break;
      case action::send:
        io_uring_prep_send(&entry, target, wanted.data, wanted.size, MSG_NOSIGNAL);
        break;
      case action::accept:
        io_uring_prep_accept(&entry, target, static_cast<sockaddr*>(wanted.data), &wanted.size,
                             SOCK_NONBLOCK | SOCK_CLOEXEC);
        break;
      case action::receive_message:
        io_uring_prep_recvmsg(&entry, target, static_cast<msghdr*>(wanted.data), MSG_TRUNC);
        break;
      case action::send_message:
        io_uring_prep_sendmsg(&entry, target, static_cast<msghdr*>(wanted.data), MSG_NOSIGNAL);
        break;
      case action::file: prepare(entry, *static_cast<const file_call*>(wanted.data)); break;
      case action::read:
      case action::readable: io_uring_prep_poll_add(&entry, target, POLLIN); break;
      case action::write:
      case action::write_message:
      case action::writable: io_uring_prep_poll_add(&entry, target, POLLOUT); break;
    }
  }

  void enter(submitter& self) noexcept {
    if (io_uring_sq_ready(&ring_) != 0) self.flushes.add();
    const int outcome = io_uring_submit_and_get_events(&ring_);
    // What the kernel had no room for stays in the ring, and has_unflushed() says so.
    if (outcome < 0 && outcome != -EINTR && outcome != -EAGAIN && outcome != -EBUSY &&
        outcome != -ENOMEM)
      die(std::system_error(-outcome, std::system_category(), "weft: io_uring_enter").what());
  }

  void reap(submitter& self) noexcept {
    unsigned head = 0;
    unsigned seen = 0;
    io_uring_cqe* entry = nullptr;
    io_uring_for_each_cqe(&ring_, head, entry) {
      ++seen;
      if (entry->user_data != of_a_cancel)
        finish(self, static_cast<index>(entry->user_data), entry->res);
    }
    io_uring_cq_advance(&ring_, seen);
  }

  void finish(submitter& self, index at, int outcome) noexcept {
    slot& ended = slots[at];
    if (ended.flusher == &self)
      self.reaped.add();
    else
      ended.flusher->reaped_by_others.fetch_add(1, std::memory_order_release);

    // A file is always ready, so its EAGAIN is an answer. So is ECANCELED, which the kernel also
    // gives when it cannot start a thread for the call: see file_operation.cc.
    if ((outcome == -EAGAIN || outcome == -ECANCELED) &&
        ended.wanted->what == request::action::file) {
      deliver(at, outcome);
      return;
    }
    // None of these had any effect. The request was evicted or cancelled, which take_queued() tells
    // apart; or the kernel would not wait on a descriptor that does not block, so we do.
    const bool became_ready =
        std::exchange(ended.awaits_readiness, outcome == -EAGAIN) && outcome >= 0;
    if (outcome == -ECANCELED || outcome == -EINTR || outcome == -EAGAIN || became_ready)
      requeue(at);
    else
      deliver(at, outcome);
  }

  io_uring ring_{};
  std::vector<ticket> aborts_;
};

}  // namespace

std::unique_ptr<io_poller> make_uring_poller(unsigned entries) {
  return std::make_unique<uring_poller>(entries);
}

}  // namespace weft::detail
