// What lines() and follow() agree on.
#pragma once

#include <cstdint>
#include <string_view>

#include <weft/io/stream/lines.h>

namespace weft::detail {

inline constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

// Tells on_too_long, or throws.
void refuse_line(const line_options& settings, std::uint64_t number);

}  // namespace weft::detail
