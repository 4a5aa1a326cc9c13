// part: one field or file of a multipart form, as request::parts() gives them.
//
//   auto parts = asked.parts();
//   while (auto part = co_await parts.next())
//     if (part->filename) co_await weft::copy(part->body.reader(), destination);
//
// Nothing is gathered: a part's body is read from the request's as it is asked for.
//
// Lifetimes: asking for the next part skips what is left of this one, and to read its body after
// that throws std::logic_error.
// Cancellation: it ends the reading of the whole form.
// Threads: one G at a time, for the generator and its parts together.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include <weft/io/http/body.h>
#include <weft/io/http/headers.h>

namespace weft::http {

struct multipart_limits {
  std::size_t max_parts = 1000;
  // For each part.
  std::size_t max_header_bytes = 8 * 1024;
};

struct part {
  std::string name;
  // Only a file has one. It is the client's word for it, less any directories and control
  // characters. It is never "." or "..", and is empty if the user chose no file.
  std::optional<std::string> filename;
  http::headers headers;
  // Its text() has the limit of the request's.
  http::body body;
};

}  // namespace weft::http
