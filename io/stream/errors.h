// The I/O errors for which there is no errno. They come as std::system_errors:
//
//   if (got.error() == weft::io_errc::too_long) ...
#pragma once

#include <system_error>
#include <type_traits>

namespace weft {

enum class io_errc : int {
  too_long = 1,    // a line or a message is past its limit
  unexpected_end,  // the stream ended in the middle of something
  no_such_host,    // the name has no address
  look_up_failed,  // the resolver could not say; it may later
};

std::error_code make_error_code(io_errc error) noexcept;

}  // namespace weft

template <>
struct std::is_error_code_enum<weft::io_errc> : std::true_type {};
