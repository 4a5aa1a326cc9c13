// For a layer above TLS, such as HTTP, that has protocols to offer when the user has named none.
// Lists are as encode_alpn() gives them, and must outlive the connection.
#pragma once

#include <string>
#include <string_view>
#include <utility>

#include <weft/io/tls/client.h>
#include <weft/io/tls/server.h>

namespace weft::detail {

struct alpn_access {
  // Whether the user's own list has it.
  static bool names(const tls_server& server, std::string_view protocol);
  static bool names(const tls_client& client, std::string_view protocol);
  static bool has_list(const tls_client& client) noexcept;

  // `fallback` counts unless the user gave a list. A client that offers none of it is let in.
  static task<tls_stream> handshake(const tls_server& server, transport beneath,
                                    const std::string_view& fallback) {
    return tls_server::shake_hands(server.current(), std::move(beneath), &fallback);
  }
  // `offered` takes the place of the user's list, unless it is empty.
  static task<tls_stream> handshake(const tls_client& client, transport beneath, std::string host,
                                    std::string_view offered) {
    return tls_client::shake_hands(client.settings_, std::move(beneath), std::move(host), offered);
  }
};

}  // namespace weft::detail
