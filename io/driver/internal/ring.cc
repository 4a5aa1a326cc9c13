#include <weft/io/driver/internal/ring.h>

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <thread>
#include <utility>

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
    why = "weft: this kernel's io_uring is too old; Linux 6.1 is needed";
  else if (error == ENOMEM)
    why = "weft: io_uring has no memory for its rings; is RLIMIT_MEMLOCK low?";
  throw std::system_error(error, std::system_category(), why);
}

// liburing maps and unmaps by raw system calls, which TSan does not see. Without this it would take
// a new ring at an old one's address for the same memory.
std::atomic<unsigned> rings_unmapped = 0;

void tear_down(io_uring& made) noexcept {
  rings_unmapped.fetch_add(1, std::memory_order_release);
  io_uring_queue_exit(&made);
}

// Gives 0 or a negated errno.
int set_up(io_uring& made, const ring_settings& settings) noexcept {
  io_uring_params wanted{};
  wanted.flags = IORING_SETUP_COOP_TASKRUN | IORING_SETUP_TASKRUN_FLAG | IORING_SETUP_SUBMIT_ALL |
                 IORING_SETUP_CQSIZE | IORING_SETUP_CLAMP;
  if (settings.has_own_thread)
    wanted.flags |= IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN;
  wanted.cq_entries = settings.entries * 8;
  if (const int error = io_uring_queue_init_params(settings.entries, &made, &wanted); error < 0)
    return error;
  (void)rings_unmapped.load(std::memory_order_acquire);
  // A kernel that knows those flags has every operation used here, but a filter may still deny the
  // call that submits them.
  const int error = io_uring_get_events(&made);
  if (error < 0) tear_down(made);
  return std::min(error, 0);
}

unsigned shared_word(unsigned* word) noexcept {
  return std::atomic_ref(*word).load(std::memory_order_acquire);
}

void check_entered(int outcome) noexcept {
  // What the kernel had no room for stays in the ring.
  for (const int harmless : {EINTR, EAGAIN, EBUSY, ENOMEM, ETIME})
    if (outcome >= 0 || outcome == -harmless) return;
  die(std::system_error(-outcome, std::system_category(), "weft: io_uring_enter").what());
}

}  // namespace

void ring::probe(const ring_settings& settings) {
  int error = 0;
  const auto try_one = [&] {
    io_uring made{};
    error = -set_up(made, settings);
    if (error == 0) tear_down(made);
  };
  // Closing it interrupts the thread that made it, which should not be one of the user's.
  settings.has_own_thread ? std::thread(try_one).join() : try_one();
  if (error != 0) refuse(error);
}

bool ring::try_open() noexcept {
  constexpr int attempts_past_allowance = 256;
  if (++attempts_ <= 0 || (settings_.allowance <= 0 && attempts_ < attempts_past_allowance))
    return false;
  if (set_up(ring_, settings_) != 0) {
    attempts_ = -16 * attempts_past_allowance;
    return false;
  }
  --settings_.allowance;
  if (settings_.has_own_thread && io_uring_register_ring_fd(&ring_) == 1)
    ::close(std::exchange(ring_.ring_fd, -1));
  const spin_guard hold(open_lock_);
  return is_open_ = true;
}

void ring::close() noexcept {
  if (!is_open_) return;
  leave_poller();
  {
    const spin_guard hold(open_lock_);
    is_open_ = false;
  }
  tear_down(ring_);
  ++settings_.allowance;
  attempts_ = 0;
}

bool ring::has_work() noexcept {
  const spin_guard hold(open_lock_);
  return is_open_ &&
         (kernel_has_more() || shared_word(ring_.cq.ktail) != shared_word(ring_.cq.khead));
}

// Completions that it will post only when it is entered.
bool ring::kernel_has_more() const noexcept {
  return (shared_word(ring_.sq.kflags) & (IORING_SQ_TASKRUN | IORING_SQ_CQ_OVERFLOW)) != 0;
}

// One by one: to cancel all with one request takes the kernel a time that grows with the square.
void ring::leave_poller() noexcept {
  user = nullptr;
  for (std::uint32_t key = 0; polls_ != 0 && key < polling_.size(); ++key) cancel_poll(key);
  while (polls_ != 0) {
    enter(1);
    flush([](std::uint32_t /*key*/, int /*outcome*/) {});
  }
}

io_uring_sqe* ring::next_entry() noexcept {
  while (io_uring_sq_space_left(&ring_) == 0) enter(0);
  return io_uring_get_sqe(&ring_);
}

io_uring_cqe* ring::next_completion() noexcept {
  const unsigned head = *ring_.cq.khead;
  return head != shared_word(ring_.cq.ktail) ? &ring_.cq.cqes[head & ring_.cq.ring_mask] : nullptr;
}

void ring::add_transfer(std::uint32_t key, const request& wanted) noexcept {
  io_uring_sqe* const entry = next_entry();
  const int target = static_cast<int>(wanted.target);
  auto* const message = static_cast<msghdr*>(wanted.data);
  const int flags = wanted.message_flags();
  if (wanted.what == request::action::receive)
    io_uring_prep_recv(entry, target, wanted.data, wanted.size, flags);
  else if (wanted.what == request::action::send)
    io_uring_prep_send(entry, target, wanted.data, wanted.size, flags);
  else if (wanted.what == request::action::receive_message)
    io_uring_prep_recvmsg(entry, target, message, flags);
  else
    io_uring_prep_sendmsg(entry, target, message, flags);
  io_uring_sqe_set_data64(entry, key);
  ++transfers_;
  requests.add();
}

void ring::add_poll(std::uint32_t key, int descriptor, unsigned events) noexcept {
  io_uring_sqe* const entry = next_entry();
  io_uring_prep_poll_add(entry, descriptor, events);
  io_uring_sqe_set_data64(entry, key);
  if (key >= polling_.size()) polling_.resize(2 * std::size_t{key} + 64);
  polling_[key] = true;
  ++polls_;
  requests.add();
}

// The kernel takes entries in order, so this cannot meet a later poll with the same key.
void ring::cancel_poll(std::uint32_t key) noexcept {
  if (!is_polling(key)) return;
  io_uring_sqe* const entry = next_entry();
  io_uring_prep_cancel64(entry, key, 0);
  io_uring_sqe_set_data64(entry, of_a_cancel);
}

void ring::enter(unsigned awaited) noexcept {
  if (io_uring_sq_ready(&ring_) != 0) flushes.add();
  check_entered(awaited != 0 ? io_uring_submit_and_wait(&ring_, awaited)
                             : io_uring_submit_and_get_events(&ring_));
}

void ring::wait(time_point until) noexcept {
  if (until == time_point::max()) return enter(1);
  const time_point now = std::chrono::steady_clock::now();
  const timespec left = to_timespec(std::max(until, now) - now);
  __kernel_timespec timeout{left.tv_sec, left.tv_nsec};
  io_uring_cqe* first = nullptr;
  check_entered(io_uring_submit_and_wait_timeout(&ring_, &first, 1, &timeout, nullptr));
}

}  // namespace weft::detail
