// Writes as much of a few buffers as a socket has room for, with one call. It gives the count,
// which is 0 if there was no room: it never waits for the peer.
#pragma once

#include <sys/socket.h>
#include <sys/uio.h>

#include <array>
#include <cstddef>
#include <span>

#include <weft/io/driver/internal/endpoint.h>
#include <weft/io/stream/buffer.h>

namespace weft::detail {

class [[nodiscard("it must be awaited")]] try_write final : public io_operation {
 public:
  // The first is not empty.
  try_write(endpoint_ref to, std::span<const const_buffer> parts, bool expects_more);
  result<std::size_t> finish();

 private:
  bool enlist() override;
  bool prepare_wait() noexcept override { return false; }

  std::span<const const_buffer> parts_;
  msghdr message_{};
  std::array<iovec, 3> batch_;
};

}  // namespace weft::detail
