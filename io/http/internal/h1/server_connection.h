// The server's side of a connection of HTTP/1: it waits for requests, has a responder answer them,
// and closes, or goes on in another protocol. It is one G, whose frames are all that an idle
// connection holds.
#pragma once

#include <weft/io/http/internal/limits.h>
#include <weft/io/http/internal/server/service.h>

namespace weft::http::detail {

task<> serve_http1(transport peer, service& with, const tls_session* session);

}  // namespace weft::http::detail
