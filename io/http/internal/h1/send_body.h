#pragma once

#include <weft/io/http/body.h>
#include <weft/io/http/internal/h1/wire.h>

namespace weft::http::detail {

// Sends the head that is in the wire's output, and then a body of any kind. It leaves nothing
// unsent.
task<> send_body(wire& over, body& content, bool chunked, wait_limits wait);

}  // namespace weft::http::detail
