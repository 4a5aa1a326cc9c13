// tls_server: takes the server's part in TLS handshakes.
//
//   const weft::tls_server tls({weft::pem::file("cert.pem"), weft::pem::file("key.pem")});
//   co_await listener.serve([&](weft::tcp_stream raw) -> weft::task<> {
//     weft::tls_stream peer = co_await tls.handshake(std::move(raw));
//   });
//
// Errors: certificates, keys and options that cannot be used throw std::invalid_argument naming the
// cause. A handshake throws std::system_error (see <weft/io/tls/errors.h>), or timed_out.
// Cancellation: the handshake is given up and the stream closed.
// Threads: any number of Gs at once. Copies are cheap, and share their identities. Handshakes and
// streams may outlive it.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/io/tls/credentials.h>
#include <weft/io/tls/internal/transport.h>
#include <weft/io/tls/stream.h>
#include <weft/sched/time/clock.h>

namespace weft {

struct tls_server_options {
  // A client gets the first identity that has the name that it asks for by SNI, or else the main
  // one.
  std::vector<tls_identity> other_identities;
  // The protocols for ALPN, best first. A client that offers only others is refused.
  std::vector<std::string> alpn;
  // If set, a client must show a certificate from one of these authorities.
  std::optional<pem> client_authorities;
  // Lets in a client that shows none. One that shows a bad one is still refused.
  bool client_certificate_optional = false;
  tls_version min_version = tls_version::v1_2;
  duration handshake_timeout = std::chrono::seconds(10);
};

namespace detail {
struct alpn_access;
}

class tls_server {
 public:
  explicit tls_server(const tls_identity& identity, const tls_server_options& options = {});
  // It has no moved-from state.
  tls_server(const tls_server&) = default;
  tls_server& operator=(const tls_server&) = default;

  template <stream S>
  [[nodiscard]] task<tls_stream> handshake(S beneath) const {
    return shake_hands(current(), detail::transport(std::move(beneath)), nullptr);
  }

  // From now on this server and all its copies show these, and resume no earlier session. Streams
  // that are open go on. If it throws, as the constructor does, nothing has changed.
  void replace_identity(const tls_identity& identity);
  // The same, with new ones in place of the other_identities too.
  void replace_identity(const tls_identity& identity, std::vector<tls_identity> others);

 private:
  friend detail::alpn_access;
  struct settings;
  struct shared_settings;
  [[nodiscard]] std::shared_ptr<const settings> current() const;
  static task<tls_stream> shake_hands(std::shared_ptr<const settings> with,
                                      detail::transport beneath,
                                      const std::string_view* fallback_alpn);

  std::shared_ptr<shared_settings> shared_;
};

}  // namespace weft
