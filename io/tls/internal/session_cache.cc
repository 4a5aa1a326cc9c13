// It keeps and hands out copies, since OpenSSL spoils a session whose connection ends without a
// close_notify, or that TLS 1.3 has resumed once.
#include <weft/io/tls/internal/session_cache.h>

#include <algorithm>
#include <new>
#include <utility>

namespace weft::detail {

void session_cache::enable(SSL_CTX* client) {
  SSL_CTX_set_session_cache_mode(client, SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL);
  SSL_CTX_sess_set_new_cb(client, keep);
}

void session_cache::attach(SSL* connection, entry& place) {
  const error_queue errors;
  SSL_set_app_data(connection, &place);
  const openssl_ptr<SSL_SESSION> known = place.cache.find(place.server);
  if (known == nullptr) return;
  // Resuming skips the check of the certificate, so it must not outlast that.
  const X509* const shown = SSL_SESSION_get0_peer(known.get());
  if (shown != nullptr && X509_cmp_current_time(X509_get0_notAfter(shown)) > 0)
    SSL_set_session(connection, known.get());
}

openssl_ptr<SSL_SESSION> session_cache::find(const std::string& server) {
  const std::lock_guard hold(mutex_);
  const auto found = by_server_.find(server);
  if (found == by_server_.end()) return nullptr;
  return openssl_ptr<SSL_SESSION>(SSL_SESSION_dup(found->second.session.get()));
}

int session_cache::keep(SSL* connection, SSL_SESSION* fresh) noexcept try {
  constexpr std::size_t most_servers = 256;
  const entry& place = *static_cast<const entry*>(SSL_get_app_data(connection));
  session_cache& self = place.cache;
  openssl_ptr<SSL_SESSION> copy = own_or_throw(SSL_SESSION_dup(fresh));
  const std::lock_guard hold(self.mutex_);
  self.by_server_[place.server] = {std::move(copy), ++self.count_};
  if (self.by_server_.size() > most_servers) {
    self.by_server_.erase(std::ranges::min_element(
        self.by_server_, {}, [](const auto& each) { return each.second.order; }));
  }
  return 0;
} catch (const std::bad_alloc&) {
  return 0;
}

}  // namespace weft::detail
