// The codes of the std::system_errors that TLS adds to those of the stream beneath it. Their
// messages name the peer, and give OpenSSL's reason.
#pragma once

#include <cstdint>
#include <system_error>
#include <type_traits>

namespace weft {

enum class tls_errc : std::uint8_t {
  truncated = 1,  // the stream ended with no close_notify, so data may be missing
  expired,        // the peer's certificate, or one in its chain; or it is not valid yet
  wrong_name,
  untrusted,  // any other fault of the peer's certificate, or it has none
  refused,    // the peer sent a fatal alert
  protocol,   // it does not speak TLS, has no version or cipher in common, or a record is corrupt
};

const std::error_category& tls_category() noexcept;
inline std::error_code make_error_code(tls_errc code) noexcept {
  return {static_cast<int>(code), tls_category()};
}

}  // namespace weft

template <>
struct std::is_error_code_enum<weft::tls_errc> : std::true_type {};
