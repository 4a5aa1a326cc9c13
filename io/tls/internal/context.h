// Turns options into OpenSSL's settings. What is wrong with them throws std::invalid_argument.
#pragma once

#include <string>
#include <vector>

#include <weft/io/tls/credentials.h>
#include <weft/io/tls/internal/openssl.h>
#include <weft/io/tls/session.h>

namespace weft::detail {

openssl_ptr<SSL_CTX> make_tls_context(const SSL_METHOD* side, tls_version oldest);
void use_identity(SSL_CTX* context, const tls_identity& identity);
std::vector<openssl_ptr<X509>> read_certificates(const pem& source);
void trust_certificate(SSL_CTX* context, X509* authority);
// Each name with its length before it.
std::vector<unsigned char> encode_alpn(const std::vector<std::string>& protocols);

}  // namespace weft::detail
