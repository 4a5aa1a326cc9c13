#include <weft/io/tls/server.h>

#include <openssl/x509v3.h>

#include <algorithm>
#include <mutex>
#include <stdexcept>

#include <weft/io/tls/internal/alpn_access.h>
#include <weft/io/tls/internal/connection.h>
#include <weft/io/tls/internal/context.h>
#include <weft/io/tls/internal/tickets.h>
#include <weft/sched/cancel/timeout.h>

namespace weft {

struct tls_server::settings {
  settings(const tls_identity& identity, tls_server_options given)
      : options(std::move(given)), alpn(detail::encode_alpn(options.alpn)) {
    add(identity);
    for (const tls_identity& other : options.other_identities) add(other);
  }

  void add(const tls_identity& identity) {
    contexts.push_back(detail::make_tls_context(TLS_server_method(), options.min_version));
    SSL_CTX* const context = contexts.back().get();
    detail::use_identity(context, identity);

    const detail::error_queue errors;
    SSL_CTX_set_options(context, SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_PRIORITIZE_CHACHA);
    SSL_CTX_set_num_tickets(context, 1);
    detail::enable_tickets(context);
    // Without one, a client that has shown a certificate cannot resume.
    const unsigned char any_id = 1;
    SSL_CTX_set_session_id_context(context, &any_id, 1);
    SSL_CTX_set_tlsext_servername_callback(context, choose_identity);
    SSL_CTX_set_tlsext_servername_arg(context, this);
    SSL_CTX_set_alpn_select_cb(context, choose_protocol, this);

    if (!options.client_authorities) return;
    for (const auto& authority : detail::read_certificates(*options.client_authorities)) {
      detail::trust_certificate(context, authority.get());
      SSL_CTX_add_client_CA(context, authority.get());
    }
    const int required = options.client_certificate_optional ? 0 : SSL_VERIFY_FAIL_IF_NO_PEER_CERT;
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER | required, nullptr);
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

  static int choose_protocol(SSL* session, const unsigned char** chosen, unsigned char* size,
                             const unsigned char* offered, unsigned offered_size, void* self) {
    const auto finds_one_of = [&](const void* ours, std::size_t our_size) {
      return SSL_select_next_proto(
                 const_cast<unsigned char**>(chosen), size, static_cast<const unsigned char*>(ours),
                 static_cast<unsigned>(our_size), offered, offered_size) == OPENSSL_NPN_NEGOTIATED;
    };
    if (const auto& own = static_cast<const settings*>(self)->alpn; !own.empty())
      return finds_one_of(own.data(), own.size()) ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
    const auto* const fallback = static_cast<const std::string_view*>(SSL_get_app_data(session));
    return fallback != nullptr && finds_one_of(fallback->data(), fallback->size())
               ? SSL_TLSEXT_ERR_OK
               : SSL_TLSEXT_ERR_NOACK;
  }

  [[nodiscard]] detail::openssl_ptr<SSL> new_session(const std::string_view* fallback_alpn) const {
    const detail::error_queue errors;
    detail::openssl_ptr<SSL> made = detail::own_or_throw(SSL_new(contexts.front().get()));
    SSL_set_accept_state(made.get());
    SSL_set_app_data(made.get(), const_cast<std::string_view*>(fallback_alpn));
    return made;
  }

  const tls_server_options options;
  // One for each identity, the main one first. They are alike in all else.
  std::vector<detail::openssl_ptr<SSL_CTX>> contexts;
  std::vector<unsigned char> alpn;
};

struct tls_server::shared_settings {
  std::mutex mutex;
  std::shared_ptr<const settings> current;
};

bool detail::alpn_access::names(const tls_server& server, std::string_view protocol) {
  return std::ranges::count(server.current()->options.alpn, protocol) != 0;
}

tls_server::tls_server(const tls_identity& identity, const tls_server_options& options) {
  if (options.client_certificate_optional && !options.client_authorities)
    throw std::invalid_argument(
        "weft::tls_server: client_certificate_optional needs client_authorities");
  if (options.handshake_timeout.length().count() == 0)
    throw std::invalid_argument("weft::tls_server: handshake_timeout must be positive");
  shared_ = std::make_shared<shared_settings>();
  shared_->current = std::make_shared<settings>(identity, options);
}

std::shared_ptr<const tls_server::settings> tls_server::current() const {
  const std::lock_guard hold(shared_->mutex);
  return shared_->current;
}

void tls_server::replace_identity(const tls_identity& identity) {
  replace_identity(identity, current()->options.other_identities);
}

void tls_server::replace_identity(const tls_identity& identity, std::vector<tls_identity> others) {
  tls_server_options options = current()->options;
  options.other_identities = std::move(others);
  std::shared_ptr<const settings> made = std::make_shared<settings>(identity, std::move(options));
  const std::lock_guard hold(shared_->mutex);
  shared_->current.swap(made);
}

task<tls_stream> tls_server::shake_hands(std::shared_ptr<const settings> with,
                                         detail::transport beneath,
                                         const std::string_view* fallback_alpn) {
  const auto connection = std::make_shared<detail::tls_connection>(
      std::move(beneath), with->new_session(fallback_alpn), with, "");
  co_return co_await timeout(with->options.handshake_timeout.length(),
                             connection->handshake(connection));
}

}  // namespace weft
