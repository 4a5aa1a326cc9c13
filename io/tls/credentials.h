// Certificates and keys, as PEM text. They are checked when a tls_client or tls_server is made.
// Plain values, which need not outlive that call.
#pragma once

#include <string>
#include <utility>

namespace weft {

struct pem {
  // Reads it at once, without a runtime. Throws std::system_error naming the path.
  static pem file(const std::string& path);
  static pem text(std::string content) { return {std::move(content), "the PEM text"}; }

  std::string content;
  std::string origin;  // for error messages
};

struct tls_identity {
  pem certificate;  // its own first, then any intermediates
  pem key;
  std::string password;  // if the key is encrypted
};

}  // namespace weft
