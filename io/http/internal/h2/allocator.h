#pragma once

#include <nghttp2/nghttp2.h>

namespace weft::http::detail::h2 {

// nghttp2 allocates several times for each request, and the thread's cache is quicker than the
// heap.
nghttp2_mem cached_memory() noexcept;

}  // namespace weft::http::detail::h2
