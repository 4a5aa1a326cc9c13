// Where a body that a peer sends comes from, whatever the version of HTTP.
#pragma once

#include <cstddef>
#include <string>

#include <weft/core/task/task.h>
#include <weft/io/http/headers.h>
#include <weft/io/http/internal/limits.h>

namespace weft::http::detail {

struct body_piece {
  std::string content;  // empty only if it is the last
  bool is_last = false;
  headers trailers;  // with the last
};

class body_source {
 public:
  // It may gather up to about `at_once` bytes, to spare its caller the joining. With 0, a
  // cancellation loses nothing. It is not called again after the last piece.
  virtual task<body_piece> read_piece(wait_limits wait, std::size_t at_once) = 0;

 protected:
  ~body_source() = default;
};

}  // namespace weft::http::detail
