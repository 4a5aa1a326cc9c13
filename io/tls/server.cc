#include <weft/io/tls/server.h>

#include <openssl/x509v3.h>

#include <stdexcept>

#include <weft/io/tls/internal/connection.h>
#include <weft/io/tls/internal/context.h>
#include <weft/io/tls/internal/tickets.h>
#include <weft/sched/cancel/timeout.h>

namespace weft {

struct tls_server::settings {
  explicit settings(const tls_server_options& options)
      : alpn(detail::encode_alpn(options.alpn)), handshake_timeout(options.handshake_timeout) {}

  void add(const tls_identity& identity, const tls_server_options& options) {
    contexts.push_back(detail::make_tls_context(TLS_server_method(), options.min_version));
    SSL_CTX* const context = contexts.back().get();
    detail::use_identity(context, identity);

    const detail::error_queue errors;
    SSL_CTX_set_options(context, SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_PRIORITIZE_CHACHA);
    SSL_CTX_set_num_tickets(context, 1);
    // Without one, a client that has shown a certificate cannot resume.
    const unsigned char any_id = 1;
    SSL_CTX_set_session_id_context(context, &any_id, 1);
    SSL_CTX_set_tlsext_servername_callback(context, choose_identity);
    SSL_CTX_set_tlsext_servername_arg(context, this);
    if (!alpn.empty()) SSL_CTX_set_alpn_select_cb(context, choose_protocol, this);

    if (!options.client_authorities) return;
    for (const auto& authority : detail::read_certificates(*options.client_authorities)) {
      detail::trust_certificate(context, authority.get());
      SSL_CTX_add_client_CA(context, authority.get());
    }
    const int required = options.client_certificate_optional ? 0 : SSL_VERIFY_FAIL_IF_NO_PEER_CERT;
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER | required, nullptr);
    detail::end_tickets_with_client_certificates(context);
  }

  static int choose_identity(SSL* session, int* /*alert*/, void* self) {
    const char* const name = SSL_get_servername(session, TLSEXT_NAMETYPE_host_name);
    if (name == nullptr) return SSL_TLSEXT_ERR_NOACK;
    for (const auto& context : static_cast<const settings*>(self)->contexts) {
      if (X509_check_host(SSL_CTX_get0_certificate(context.get()), name, 0, 0, nullptr) != 1)
        continue;
      if (SSL_set_SSL_CTX(session, context.get()) == nullptr) return SSL_TLSEXT_ERR_ALERT_FATAL;
      break;
    }
    return SSL_TLSEXT_ERR_OK;
  }

  static int choose_protocol(SSL* /*session*/, const unsigned char** chosen, unsigned char* size,
                             const unsigned char* offered, unsigned offered_size, void* self) {
    const std::vector<unsigned char>& ours = static_cast<const settings*>(self)->alpn;
    const int outcome =
        SSL_select_next_proto(const_cast<unsigned char**>(chosen), size, ours.data(),
                              static_cast<unsigned>(ours.size()), offered, offered_size);
    return outcome == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
  }

  [[nodiscard]] detail::openssl_ptr<SSL> new_session() const {
    const detail::error_queue errors;
    detail::openssl_ptr<SSL> made = detail::own_or_throw(SSL_new(contexts.front().get()));
    SSL_set_accept_state(made.get());
    return made;
  }

  // One for each identity, the main one first. They are alike in all else.
  std::vector<detail::openssl_ptr<SSL_CTX>> contexts;
  std::vector<unsigned char> alpn;
  duration handshake_timeout;
};

tls_server::tls_server(const tls_identity& identity, const tls_server_options& options) {
  if (options.client_certificate_optional && !options.client_authorities)
    throw std::invalid_argument(
        "weft::tls_server: client_certificate_optional needs client_authorities");
  if (options.handshake_timeout.length().count() == 0)
    throw std::invalid_argument("weft::tls_server: handshake_timeout must be positive");
  auto made = std::make_shared<settings>(options);
  made->add(identity, options);
  for (const tls_identity& other : options.other_identities) made->add(other, options);
  settings_ = std::move(made);
}

task<tls_stream> tls_server::shake_hands(std::shared_ptr<const settings> with,
                                         detail::transport beneath) {
  const auto connection =
      std::make_shared<detail::tls_connection>(std::move(beneath), with->new_session(), with, "");
  co_return co_await timeout(with->handshake_timeout.length(), connection->handshake(connection));
}

}  // namespace weft
