// Moves bytes from one of the kernel's sockets to another through a pipe, and so copies none.
//
// A pipe takes two descriptors, so there are only a few in the process, and a copy has one only for
// as long as its source keeps sending.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include <weft/core/task/task.h>
#include <weft/io/driver/internal/endpoint.h>
#include <weft/io/net/internal/descriptor_share.h>

namespace weft::detail {

class splicer {
 public:
  // It may get no pipe, and then moves nothing.
  splicer(endpoint_ref from, endpoint_ref to) noexcept;
  splicer(const splicer&) = delete;
  splicer& operator=(const splicer&) = delete;
  ~splicer();

  [[nodiscard]] bool has_pipe() const noexcept { return claim_ != nullptr; }
  // Until the source pauses or may have ended, which only a read can tell. Gives the count.
  task<std::uint64_t> run();
  // After run() was cancelled: what it had taken from the source and not written.
  std::vector<char> take_rest();

 private:
  endpoint_ref from_;
  endpoint_ref to_;
  descriptor_share::claim claim_;
  std::array<handle, 2> pipe_{};
  std::uint32_t in_pipe_ = 0;
};

}  // namespace weft::detail
