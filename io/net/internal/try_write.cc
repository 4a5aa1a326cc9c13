#include <weft/io/net/internal/try_write.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <utility>

namespace weft::detail {

try_write::try_write(endpoint_ref to, std::span<const const_buffer> parts, bool expects_more)
    : io_operation(std::move(to), action::send) {
  more_follows = expects_more;
  for (const const_buffer& part : parts.first(std::min(parts.size(), parts_.size()))) {
    const auto length =
        static_cast<std::uint32_t>(std::min<std::size_t>(part.size(), most_bytes - size));
    if (length != 0) parts_[message_.msg_iovlen++] = {const_cast<char*>(part.data()), length};
    size += length;
  }
}

bool try_write::enlist() {
  message_.msg_iov = parts_.data();
  const bool is_one = message_.msg_iovlen == 1;
  what = is_one ? action::send : action::send_message;
  data = is_one ? parts_[0].iov_base : &message_;
  return false;
}

result<std::size_t> try_write::finish() {
  if (!succeeded() && outcome_ != -EAGAIN) [[unlikely]]
    return explain("write to");
  return result<std::size_t>(std::in_place, static_cast<std::size_t>(std::max(outcome_, 0)));
}

}  // namespace weft::detail
