// A client's exchange over HTTP/1.1, which has the connection to itself.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include <weft/io/http/internal/client/exchange.h>
#include <weft/io/http/internal/h1/idle_pool.h>

namespace weft::http::detail {

struct http1_lease {
  std::unique_ptr<client_connection> connection;
  std::shared_ptr<idle_pool> pool;
  std::string origin;
  std::optional<url> forwarder;  // the proxy that is at the other end
  bool was_idle;
};

std::unique_ptr<exchange> make_http1_exchange(http1_lease over);

}  // namespace weft::http::detail
