// A server's connection from its start: the TLS handshake, and the choice of a version of HTTP.
#pragma once

#include <weft/io/http/internal/limits.h>
#include <weft/io/http/internal/server/service.h>

namespace weft::http::detail {

task<> serve_peer(transport peer, service& with);

}  // namespace weft::http::detail
