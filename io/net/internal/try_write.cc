#include <weft/io/net/internal/try_write.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include <weft/io/stream/stream_operations.h>

namespace weft::detail {

try_write::try_write(endpoint_ref to, std::span<const const_buffer> parts, bool expects_more)
    : io_operation(std::move(to), action::send), parts_(parts) {
  more_follows = expects_more;
}

bool try_write::enlist() {
  size = describe_parts(parts_, 0, batch_, message_);
  const bool is_one = message_.msg_iovlen == 1;
  what = is_one ? action::send : action::send_message;
  data = is_one ? batch_[0].iov_base : &message_;
  return false;
}

result<std::size_t> try_write::finish() {
  if (!succeeded() && outcome_ != -EAGAIN) [[unlikely]]
    return explain("write to");
  return result<std::size_t>(std::in_place, static_cast<std::size_t>(std::max(outcome_, 0)));
}

}  // namespace weft::detail
