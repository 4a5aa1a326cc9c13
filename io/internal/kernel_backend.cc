#include <weft/io/internal/kernel_backend.h>

#include <stdexcept>
#include <system_error>

#include <weft/io/internal/io_poller.h>

namespace weft::detail {

kernel_backend::kernel_backend(io_kind wanted, unsigned ring_entries)
    : may_fall_back_(wanted == io_kind::automatic), ring_entries_(ring_entries), chosen_(wanted) {
  if (ring_entries == 0 || ring_entries > 32768)
    throw std::invalid_argument("weft: ring_entries must be from 1 to 32768");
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
