#pragma once

#include <cstdint>

namespace weft::http {

enum class version : std::uint8_t { v1_0, v1_1, v2 };

// Whether weft was built with nghttp2. Without it, servers and clients speak HTTP/1 alone.
bool has_http2() noexcept;

}  // namespace weft::http
