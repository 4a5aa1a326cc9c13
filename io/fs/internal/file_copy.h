#pragma once

#include <cstdint>
#include <memory>

#include <weft/core/task/task.h>

namespace weft::detail {

class open_file;

// Has the kernel copy from one file's position to the other's, for as long as it will, and gives
// the count. Reads and writes must then find out whether that was the end, an error, or a pair of
// files that it does not do this for.
// Cancellation: both positions are at the end of what was copied.
task<std::uint64_t> copy_in_kernel(std::shared_ptr<open_file> from, std::shared_ptr<open_file> to);

}  // namespace weft::detail
