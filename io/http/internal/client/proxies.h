// Which proxy, if any, leads to a URL.
#pragma once

#include <optional>
#include <string>

#include <weft/io/http/client.h>

namespace weft::http::detail {

// Throws std::invalid_argument if that proxy is no HTTP URL.
std::optional<url> proxy_for(const url& to, const proxy_options& among);

// The value of an Authorization field, for a URL that has credentials.
std::string basic_authorization(const url& of);

}  // namespace weft::http::detail
