// Reads what real servers send, as curl and browsers do, and restates its framing in the form that
// Beast takes. Anything odd leaves the message in doubt, so that its connection is not used again.
//
//   a line that ends in LF alone                    is a line
//   white space or a byte-order mark at the start   is skipped, as is that around a field's name
//   a folded field                                  is joined
//   a line that is no field                         is dropped
//   a control character in a value                  becomes a space
//   Content-Length beside Transfer-Encoding         is dropped, as is one that is no number
//   the same length, or "chunked", repeated         counts once
//
// Lengths that differ are refused, as browsers do.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include <weft/io/http/internal/h1/parser.h>

namespace weft::http::detail {

class response_mender {
 public:
  // It fills in the status, the fields, the codings and the trailers.
  explicit response_mender(parser& into) noexcept : into_(into) {}

  // As parser::feed(), but the step's `content` is the framing, which lasts until the next call.
  parser::step mend_head(std::string_view input);
  // With the line break that ends the chunk before, and for the last chunk the trailers.
  parser::step mend_chunk_line(std::string_view input, bool follows_chunk);

 private:
  // The length of `input` up to its first blank line after `from`; 0 if it has none.
  std::size_t find_blank_line(std::string_view input, std::size_t from) noexcept;
  std::string_view take_line(std::string_view& lines) noexcept;
  bool read_status_line(std::string_view line);
  void read_fields(std::string_view lines, headers& into);
  // False if the lengths differ.
  bool state_framing();

  parser& into_;
  std::string framing_;
  std::size_t searched_ = 0;  // so that a long header in small pieces takes linear time
};

}  // namespace weft::http::detail
