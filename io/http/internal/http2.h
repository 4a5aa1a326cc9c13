// All that the rest knows of HTTP/2. It is in h2/, or if nghttp2 was not found, in without_h2/.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <weft/io/http/internal/input_buffer.h>
#include <weft/io/http/internal/limits.h>
#include <weft/io/tls/session.h>

namespace weft::http {
struct client_options;
}

namespace weft::http::detail {

class service;
class shared_connection;

inline constexpr std::string_view alpn_of_both = "\x02h2\x08http/1.1";
inline constexpr std::string_view alpn_of_http1 = "\x08http/1.1";
// How a client's preface begins, and no request of HTTP/1 that a server takes.
inline constexpr std::string_view http2_preface = "PRI * HTTP/2";

// These two are called only if has_http2().
task<> serve_http2(transport peer, input_buffer received, service& with,
                   const tls_session* session);
std::shared_ptr<shared_connection> begin_http2(transport server, const client_options& options,
                                               const std::string& origin);

}  // namespace weft::http::detail
