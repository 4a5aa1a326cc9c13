// How HTTP fails.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <system_error>
#include <type_traits>

namespace weft::http {

// Thrown by a handler, it becomes a response with this status, and the message as its text. So the
// message is for the client to read. A status outside 400 to 599 throws std::invalid_argument.
class error : public std::runtime_error {
 public:
  error(int status, const std::string& message);
  [[nodiscard]] int status() const noexcept { return status_; }

 private:
  int status_;
};

// The codes of the std::system_errors that a peer's message can cause.
enum class errc : std::uint8_t {
  malformed = 1,
  unsupported_coding,  // a Transfer-Encoding that it cannot undo
  header_too_large,
  body_too_large,
  truncated,  // the connection ended before the message did
  too_many_redirects,
  bad_redirect,  // to something that is no HTTP URL, or from https to http
  refused,       // an HTTP/2 server did nothing with the request, so it may be sent again
  reset,         // an HTTP/2 peer gave up the request, or ended the connection with an error
  proxy_refused,
  not_upgraded,  // the server did not agree to WebSocket
  closed,        // a WebSocket that is closing sends nothing more
};

const std::error_category& category() noexcept;
inline std::error_code make_error_code(errc code) noexcept {
  return {static_cast<int>(code), category()};
}

}  // namespace weft::http

template <>
struct std::is_error_code_enum<weft::http::errc> : std::true_type {};
