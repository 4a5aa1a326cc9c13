// response: what a handler returns, and what a client gets.
//
//   return weft::http::text("no such user\n", 404);
//
// The server writes Content-Length, Transfer-Encoding and Connection itself, and Date unless the
// response has one. "Connection: close" in `headers` ends the connection after the response.
//
// Errors: a bad `location` throws std::invalid_argument. A status out of range is sent as a 500.
// Threads: one G at a time. It is move-only, and owns its headers and its body.
#pragma once

#include <exception>
#include <string>
#include <string_view>

#include <weft/io/http/body.h>
#include <weft/io/http/headers.h>

namespace weft::http {

struct response {
  int status = 200;  // from 200 to 599
  http::headers headers;
  http::body body;

  // Whether the status is 2xx.
  [[nodiscard]] bool ok() const noexcept { return status / 100 == 2; }
};

// Responses with a Content-Type. They send `content` as it is.
response text(body content, int status = 200);
response html(body content, int status = 200);
response json(body content, int status = 200);

response redirect(std::string_view location, int status = 302);

// What the server answers when a handler fails so. It reports nothing.
//
//   http::error                                 its status and message
//   a request's body that is too large          413; 408 if it stalls, and 400 if it is malformed
//   any other std::errc::timed_out              504
//   anything else                               500
response response_for(const std::exception_ptr& error);

// "Not Found" for 404; empty for a status that has no name.
std::string_view reason_phrase(int status) noexcept;

// Makes any text safe in an element or a quoted attribute.
std::string escape_html(std::string_view plain);

}  // namespace weft::http
