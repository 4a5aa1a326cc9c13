#include <weft/io/driver/internal/kernel_backend.h>

#include <fcntl.h>
#include <unistd.h>

#include <stdexcept>
#include <system_error>

#include <weft/io/driver/internal/io_poller.h>

namespace weft::detail {
namespace {

// The next socket or file would take the number of a closed standard descriptor, and get what is
// meant for that. Input and output are opened the wrong way round, so that using them still fails
// with EBADF: a closed input is not an empty one. Diagnostics go nowhere.
void reserve_standard_descriptors() noexcept {
  for (const int number : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(number, F_GETFD) >= 0) continue;
    int opened = open("/dev/null", number == STDOUT_FILENO ? O_RDONLY : O_WRONLY);
    if (opened < 0) opened = open("/", O_PATH | O_CLOEXEC);
    // Another thread has taken the number meanwhile.
    if (opened > STDERR_FILENO) close(opened);
  }
}

// A program may open sockets before it starts a runtime, or never start one.
[[gnu::constructor(101)]] void reserve_at_start() noexcept { reserve_standard_descriptors(); }

}  // namespace

kernel_backend::kernel_backend(io_kind wanted, unsigned ring_entries)
    : may_fall_back_(wanted == io_kind::automatic), ring_entries_(ring_entries), chosen_(wanted) {
  if (ring_entries == 0 || ring_entries > 32768)
    throw std::invalid_argument("weft: ring_entries must be from 1 to 32768");
  reserve_standard_descriptors();
}

std::string_view kernel_backend::name() const noexcept {
  return chosen_ == io_kind::epoll ? "epoll" : "uring";
}

// A socket is tied to no poller, so a later P that gets no ring, for want of locked memory, can use
// epoll beside the others.
std::unique_ptr<poller> kernel_backend::make_poller() {
  if (chosen_ == io_kind::epoll) return make_epoll_poller();
  try {
    auto ring = make_uring_poller(ring_entries_);
    if (chosen_ == io_kind::automatic) chosen_ = io_kind::uring;
    return ring;
  } catch (const std::system_error&) {
    if (!may_fall_back_) throw;
  }
  if (chosen_ == io_kind::automatic) chosen_ = io_kind::epoll;
  return make_epoll_poller();
}

}  // namespace weft::detail
