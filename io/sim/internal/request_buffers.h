// How a simulated socket reads and writes the memory that a request points to.
#pragma once

#include <sys/uio.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include <weft/io/driver/internal/request.h>
#include <weft/io/net/address.h>

namespace weft::detail::simulated {

// The buffers of a request that moves bytes, be it one or a msghdr's.
class request_buffers {
 public:
  explicit request_buffers(const request& wanted) noexcept;
  request_buffers(const request_buffers&) = delete;
  request_buffers& operator=(const request_buffers&) = delete;

  [[nodiscard]] std::size_t size() const noexcept;
  // Each moves as much as it can, and tells how much that was.
  std::size_t append_to(std::string& bytes, std::size_t most) const;
  std::size_t fill(std::string_view bytes) const noexcept;  // NOLINT(modernize-use-nodiscard)

 private:
  iovec only_;
  std::span<const iovec> parts_;
};

// Writes an address as the kernel does: no more than `room` of it, and `room` becomes its size.
void give_address(const address& given, void* into, std::uint32_t& room) noexcept;

}  // namespace weft::detail::simulated
