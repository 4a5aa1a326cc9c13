// tls_client: makes TLS connections. By default it verifies the server's chain against the system's
// roots, and its name against the one asked for.
//
//   const weft::tls_client tls;
//   weft::tls_stream peer = co_await tls.connect("example.org:443");
//
// Making one reads the roots, which takes tens of milliseconds: make it once. Copies are cheap.
//
// Errors: options that cannot be used throw std::invalid_argument naming the cause. A handshake
// throws std::system_error (see <weft/io/tls/errors.h>), or timed_out.
// Cancellation: the handshake is given up and the stream closed.
// Threads: any number of Gs at once. Handshakes and streams may outlive it.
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

struct tls_client_options {
  // The only authorities to trust, in place of the system's.
  std::optional<pem> trusted;
  // Shown to a server that asks for a client certificate.
  std::optional<tls_identity> identity;
  // The protocols to offer by ALPN.
  std::vector<std::string> alpn;
  tls_version min_version = tls_version::v1_2;
  // Accepts any certificate, so that anyone on the path can read and change the traffic.
  bool insecure_skip_verification = false;
  duration handshake_timeout = std::chrono::seconds(10);
  // Goes on from its last session with a server, of up to 256, which makes the handshake cheaper.
  bool resume_sessions = true;
};

namespace detail {
struct alpn_access;
}

class tls_client {
 public:
  tls_client() : tls_client(tls_client_options()) {}
  explicit tls_client(const tls_client_options& options);
  // It has no moved-from state.
  tls_client(const tls_client&) = default;
  tls_client& operator=(const tls_client&) = default;

  // Connects by TCP to "host:port", whose host the certificate must name.
  [[nodiscard]] task<tls_stream> connect(std::string_view remote) const;

  // Over a stream that is connected already. `host` is a name, which is also sent by SNI, or an IP
  // address; one that cannot be either throws std::invalid_argument at the await.
  template <stream S>
  [[nodiscard]] task<tls_stream> handshake(S beneath, std::string_view host) const {
    return shake_hands(settings_, detail::transport(std::move(beneath)), std::string(host));
  }

 private:
  friend detail::alpn_access;
  struct settings;
  static task<tls_stream> dial(tls_client self, std::string remote);
  static task<tls_stream> shake_hands(std::shared_ptr<const settings> with,
                                      detail::transport beneath, std::string host,
                                      std::string_view other_alpn = {});

  std::shared_ptr<const settings> settings_;
};

}  // namespace weft
