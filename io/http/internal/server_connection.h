// The server's side of one connection: it waits for requests, has a responder answer them, and
// closes. It is one G, whose frames are all that an idle connection holds.
#pragma once

#include <weft/io/http/internal/service.h>
#include <weft/io/tls/internal/transport.h>

namespace weft::http::detail {

// With a TLS handshake first, if the service has that option.
task<> serve_peer(weft::detail::transport peer, service& with);

}  // namespace weft::http::detail
