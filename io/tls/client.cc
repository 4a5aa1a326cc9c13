#include <weft/io/tls/client.h>

#include <openssl/x509v3.h>

#include <algorithm>
#include <stdexcept>

#include <weft/io/net/tcp_stream.h>
#include <weft/io/tls/internal/connection.h>
#include <weft/io/tls/internal/context.h>
#include <weft/sched/cancel/timeout.h>

namespace weft {
namespace {

detail::openssl_ptr<SSL> session_for(SSL_CTX* context, std::string host) {
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  // A certificate has neither an address's zone nor a name's final dot.
  if (host.find(':') != std::string::npos) host = host.substr(0, host.find('%'));
  if (host.ends_with('.')) host.pop_back();

  const detail::error_queue errors;
  detail::openssl_ptr<SSL> made = detail::own_or_throw(SSL_new(context));
  SSL_set_connect_state(made.get());
  X509_VERIFY_PARAM* const checks = SSL_get0_param(made.get());
  X509_VERIFY_PARAM_set_hostflags(
      checks, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS | X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);

  // To OpenSSL no name means no check, and a leading dot any name beneath it.
  const bool plausible = !host.empty() && !host.starts_with('.') &&
                         std::ranges::all_of(host, [](char c) { return c > ' ' && c < 0x7f; });
  if (plausible && X509_VERIFY_PARAM_set1_ip_asc(checks, host.c_str()) == 1) return made;
  if (!plausible || host.find_first_of(":/") != std::string::npos ||
      X509_VERIFY_PARAM_set1_host(checks, host.data(), host.size()) != 1 ||
      SSL_set_tlsext_host_name(made.get(), host.c_str()) != 1)
    throw std::invalid_argument("weft::tls_client: \"" + host + "\" is no host name or IP address");
  return made;
}

}  // namespace

struct tls_client::settings {
  detail::openssl_ptr<SSL_CTX> context;
  duration handshake_timeout;
};

tls_client::tls_client(const tls_client_options& options) {
  if (options.handshake_timeout.length().count() <= 0)
    throw std::invalid_argument("weft::tls_client: handshake_timeout must be positive");
  auto made = std::make_shared<settings>(
      settings{detail::make_tls_context(TLS_client_method(), options.min_version),
               options.handshake_timeout});
  SSL_CTX* const context = made->context.get();
  const detail::error_queue errors;

  SSL_CTX_set_verify(
      context, options.insecure_skip_verification ? SSL_VERIFY_NONE : SSL_VERIFY_PEER, nullptr);
  if (options.trusted) {
    for (const auto& authority : detail::read_certificates(*options.trusted))
      detail::trust_certificate(context, authority.get());
  } else if (!options.insecure_skip_verification) {
    SSL_CTX_set_default_verify_paths(context);
  }
  if (options.identity) detail::use_identity(context, *options.identity);
  const std::vector<unsigned char> offered = detail::encode_alpn(options.alpn);
  if (SSL_CTX_set_alpn_protos(context, offered.data(), static_cast<unsigned>(offered.size())) != 0)
    throw std::bad_alloc();
  settings_ = std::move(made);
}

task<tls_stream> tls_client::connect(std::string_view remote) const {
  return dial(*this, std::string(remote));
}

task<tls_stream> tls_client::dial(tls_client self, std::string remote) {
  tcp_stream connected = co_await tcp_stream::connect(remote);
  remote.erase(remote.rfind(':'));
  co_return co_await self.handshake(std::move(connected), remote);
}

task<tls_stream> tls_client::shake_hands(std::shared_ptr<const settings> with,
                                         detail::transport beneath, std::string host) {
  const auto connection = std::make_shared<detail::tls_connection>(
      std::move(beneath), session_for(with->context.get(), host), with, host);
  co_return co_await timeout(with->handshake_timeout, connection->handshake(connection));
}

}  // namespace weft
