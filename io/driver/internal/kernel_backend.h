// The backend of a real runtime: it chooses between io_uring and epoll.
#pragma once

#include <memory>

#include <weft/io/driver/internal/io_system.h>
#include <weft/sched/executor/options.h>

namespace weft::detail {

// Throws a std::system_error that says why, if the kernel cannot give the kind that is asked for.
std::unique_ptr<io_backend> make_kernel_backend(const options& settings);

}  // namespace weft::detail
