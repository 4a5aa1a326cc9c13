// HTTP's dates, such as "Sun, 06 Nov 1994 08:49:37 GMT", as seconds since 1970.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace weft::http::detail {

std::string format_date(std::int64_t seconds);
// Also takes the two obsolete forms, as RFC 9110 requires.
std::optional<std::int64_t> parse_date(std::string_view text);

// This is HTTP's only use of the real clock.
std::int64_t present_date() noexcept;

// It lasts until the caller next waits.
std::string_view present_date_text();

}  // namespace weft::http::detail
