// compress(options): a middleware that sends text as gzip to clients that accept it.
//
//   routes.use(weft::http::compress());
//
// It leaves alone what is small, is no text, is a range, has a Content-Encoding or
// "Cache-Control: no-transform", and server-sent events. A streamed body of unknown size is not
// held back: each piece can be decoded as it arrives.
//
// Errors: a level outside 1 to 9 throws std::invalid_argument.
#pragma once

#include <cstddef>

#include <weft/io/http/router.h>

namespace weft::http {

struct compress_options {
  std::size_t min_bytes = 1024;
  // zlib's: 1 is the fastest, and 9 makes the least.
  int level = 4;
};

middleware compress(compress_options options = {});

}  // namespace weft::http
