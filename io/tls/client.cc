#include <weft/io/tls/client.h>

#include <openssl/x509v3.h>

#include <algorithm>
#include <stdexcept>

#include <weft/io/driver/internal/io_system.h>
#include <weft/io/net/tcp_stream.h>
#include <weft/io/tls/internal/alpn_access.h>
#include <weft/io/tls/internal/connection.h>
#include <weft/io/tls/internal/context.h>
#include <weft/io/tls/internal/session_cache.h>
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
  std::vector<std::string> alpn;
  std::unique_ptr<detail::session_cache> sessions;  // null unless it resumes
};

bool detail::alpn_access::names(const tls_client& client, std::string_view protocol) {
  return std::ranges::count(client.settings_->alpn, protocol) != 0;
}

bool detail::alpn_access::has_list(const tls_client& client) noexcept {
  return !client.settings_->alpn.empty();
}

tls_client::tls_client(const tls_client_options& options) {
  if (options.handshake_timeout.length().count() <= 0)
    throw std::invalid_argument("weft::tls_client: handshake_timeout must be positive");
  auto made = std::make_shared<settings>(
      settings{detail::make_tls_context(TLS_client_method(), options.min_version),
               options.handshake_timeout, options.alpn});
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
  if (options.resume_sessions) {
    made->sessions = std::make_unique<detail::session_cache>();
    detail::session_cache::enable(context);
  }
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
                                         detail::transport beneath, std::string host,
                                         std::string_view other_alpn) {
  struct for_callbacks {
    std::shared_ptr<const settings> owner;
    std::optional<detail::session_cache::entry> place;
  };
  const auto kept = std::make_shared<for_callbacks>(for_callbacks{with});
  detail::openssl_ptr<SSL> session = session_for(with->context.get(), host);
  if (!other_alpn.empty() &&
      SSL_set_alpn_protos(session.get(), reinterpret_cast<const unsigned char*>(other_alpn.data()),
                          static_cast<unsigned>(other_alpn.size())) != 0)
    throw std::bad_alloc();
  if (with->sessions != nullptr) {
    // With the system's serial, no simulation depends on those that ran before it.
    std::string server = host + ' ' + std::to_string(beneath.peer_address().port()) + ' ' +
                         std::to_string(detail::current_system().serial);
    kept->place.emplace(detail::session_cache::entry{*with->sessions, std::move(server)});
    detail::session_cache::attach(session.get(), *kept->place);
  }
  const auto connection =
      std::make_shared<detail::tls_connection>(std::move(beneath), std::move(session), kept, host);
  co_return co_await timeout(with->handshake_timeout, connection->handshake(connection));
}

}  // namespace weft
