// gzip over chunks, on zlib. Memory stays flat however far the data expands.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <weft/core/async_generator.h>

namespace weft::http::detail {

std::string gzip_whole(std::string_view plain, int level);
// If it `is_live`, the reader can decode each chunk as soon as it has come.
async_generator<std::string> gzip_chunks(async_generator<std::string> plain, int level,
                                         bool is_live);

// "deflate" should have zlib's wrapper, but some servers leave that out.
enum class coding : std::uint8_t { gzip, deflate };

// Throws std::system_error: errc::malformed, or errc::truncated.
async_generator<std::string> decode_chunks(async_generator<std::string> coded, coding used);

}  // namespace weft::http::detail
