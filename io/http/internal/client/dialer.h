// Makes a client's connections: TCP, a tunnel through a proxy, TLS, and the choice of HTTP's
// version.
#pragma once

#include <optional>
#include <string>

#include <weft/io/http/client.h>
#include <weft/io/http/internal/limits.h>
#include <weft/sched/sync/mutex.h>

namespace weft::http::detail {

// How a server is reached.
struct route {
  const url& to;
  std::optional<url> proxy;
  bool may_use_http2;

  // Whether requests go to the proxy as they are. Otherwise it only passes bytes on.
  bool is_forwarded;
};

class dialer {
 public:
  struct connection {
    transport stream;
    bool is_http2;
  };

  explicit dialer(const client_options& options);

  [[nodiscard]] route route_to(const url& to, bool will_upgrade) const;
  task<connection> dial(const route& way);

 private:
  task<tls_client> tls();
  task<transport> connect_to_proxy(const url& proxy);
  task<> open_tunnel(transport& through, const route& way) const;

  const client_options& options_;
  const proxy_options proxies_;
  mutex making_tls_;
  std::optional<tls_client> default_tls_;
};

}  // namespace weft::http::detail
