// Built in place of h2/ where there is no nghttp2.
#include <stdexcept>

#include <weft/io/http/internal/http2.h>
#include <weft/io/http/version.h>

namespace weft::http {

bool has_http2() noexcept { return false; }

task<> detail::serve_http2(transport /*peer*/, input_buffer /*received*/, service& /*with*/,
                           const tls_session* /*session*/) {
  throw std::logic_error("weft::http: it was built without HTTP/2");
}

std::shared_ptr<detail::shared_connection> detail::begin_http2(transport /*server*/,
                                                               const client_options& /*options*/,
                                                               const std::string& /*origin*/) {
  throw std::logic_error("weft::http: it was built without HTTP/2");
}

}  // namespace weft::http
