#include <weft/io/sim/internal/request_buffers.h>

#include <sys/socket.h>

#include <algorithm>
#include <cstring>

namespace weft::detail::simulated {

request_buffers::request_buffers(const request& wanted) noexcept
    : only_{wanted.data, wanted.size}, parts_(&only_, 1) {
  using action = request::action;
  if (wanted.what == action::receive_message || wanted.what == action::send_message ||
      wanted.what == action::write_message) {
    const auto* const message = static_cast<const msghdr*>(wanted.data);
    parts_ = {message->msg_iov, message->msg_iovlen};
  }
}

std::size_t request_buffers::size() const noexcept {
  std::size_t sum = 0;
  for (const iovec& part : parts_) sum += part.iov_len;
  return sum;
}

std::size_t request_buffers::append_to(std::string& bytes, std::size_t most) const {
  std::size_t moved = 0;
  for (const iovec& part : parts_) {
    const std::size_t count = std::min(part.iov_len, most - moved);
    bytes += std::string_view(static_cast<const char*>(part.iov_base), count);
    moved += count;
  }
  return moved;
}

std::size_t request_buffers::fill(std::string_view bytes) const noexcept {
  std::size_t moved = 0;
  for (const iovec& part : parts_)
    moved += bytes.copy(static_cast<char*>(part.iov_base), part.iov_len, moved);
  return moved;
}

void give_address(const address& given, void* into, std::uint32_t& room) noexcept {
  if (into == nullptr) return;
  std::memcpy(into, given.native(), std::min<std::size_t>(room, given.native_size()));
  room = static_cast<std::uint32_t>(given.native_size());
}

}  // namespace weft::detail::simulated
