// Makes a file_call: as blocking() would, but for a small read of what is cached, which the G
// makes.
//
// A file is never waited for, so its calls stay out of the endpoint's lanes and run side by side.
// Cancellation: a call that the kernel has begun is waited for, and its result given.
#pragma once

#include <weft/core/task/task.h>
#include <weft/io/driver/internal/endpoint.h>
#include <weft/io/fs/internal/file_call.h>

namespace weft::detail {

// Gives the call's result, or a negated errno.
task<int> perform(file_call call);
// The same on an open file, which stays open until the call has ended.
task<int> perform_on(endpoint_ref target, file_call call);

}  // namespace weft::detail
