// What a TLS handshake agreed on. A plain value.
#pragma once

#include <cstdint>
#include <string>

namespace weft {

enum class tls_version : std::uint8_t { v1_2, v1_3 };

struct tls_session {
  tls_version version = tls_version::v1_3;
  std::string cipher;
  // The protocol chosen by ALPN, and the name asked for by SNI. Either may be empty.
  std::string alpn;
  std::string server_name;
  // The subject of the peer's certificate, such as "CN=alice,O=Example", and the certificate as
  // PEM. Empty unless the peer showed one and it was verified.
  std::string peer_subject;
  std::string peer_certificate;
  // Whether it goes on from an earlier session, which spares both sides the certificates.
  bool resumed = false;
};

}  // namespace weft
