#include <weft/io/tls/internal/tickets.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <ctime>
#include <limits>

#include <weft/io/driver/internal/io_system.h>

namespace weft::detail {
namespace {

std::time_t noted_expiry(SSL_SESSION* session) noexcept {
  void* noted = nullptr;
  std::size_t size = 0;
  std::time_t expiry = 0;
  SSL_SESSION_get0_ticket_appdata(session, &noted, &size);
  if (size >= sizeof expiry) std::memcpy(&expiry, noted, sizeof expiry);
  return expiry;
}

std::time_t first_expiry(STACK_OF(X509) * chain) noexcept {
  std::time_t expiry = std::numeric_limits<std::time_t>::max();
  for (int i = 0; i < sk_X509_num(chain); ++i) {
    std::tm end{};
    if (ASN1_TIME_to_tm(X509_get0_notAfter(sk_X509_value(chain, i)), &end) != 1) return 0;
    expiry = std::min(expiry, timegm(&end));
  }
  return expiry;
}

constexpr std::size_t most_random_bytes = 9;

// Of ticket_age_add, which has tag 14 in the DER of a session.
std::size_t random_bytes_in(SSL_SESSION* session) noexcept {
  unsigned char* encoded = nullptr;
  const int size = i2d_SSL_SESSION(session, &encoded);
  std::size_t found = 0;
  for (const unsigned char* at = encoded; found == 0 && at < encoded + std::max(size, 0);) {
    const unsigned char* const start = at;
    long length = 0;
    int tag = 0;
    int kind = 0;
    if ((ASN1_get_object(&at, &length, &tag, &kind, encoded + size - at) & 0x80) != 0) break;
    if (start != encoded) at += length;
    if (kind == V_ASN1_CONTEXT_SPECIFIC && tag == 14) found = static_cast<std::size_t>(at - start);
  }
  OPENSSL_free(encoded);
  return std::min(found, most_random_bytes);
}

int fill_ticket(SSL* connection, void* /*unused*/) noexcept {
  SSL_SESSION* const session = SSL_get0_session(connection);
  // A session that was resumed has no chain, and keeps the time from its ticket.
  STACK_OF(X509)* const chain = SSL_get0_verified_chain(connection);
  const std::time_t expiry = chain != nullptr ? first_expiry(chain) : noted_expiry(session);
  std::array<char, sizeof expiry + most_random_bytes> note{};
  std::memcpy(note.data(), &expiry, sizeof expiry);
  const std::size_t unused = is_simulated() ? random_bytes_in(session) : most_random_bytes;
  return SSL_SESSION_set1_ticket_appdata(session, note.data(), note.size() - unused);
}

bool has_expired(SSL_SESSION* session) noexcept {
  return SSL_SESSION_get0_peer(session) != nullptr && std::time(nullptr) >= noted_expiry(session);
}

SSL_TICKET_RETURN check_ticket(SSL* /*connection*/, SSL_SESSION* session,
                               const unsigned char* /*key_name*/, std::size_t /*key_name_size*/,
                               SSL_TICKET_STATUS status, void* /*unused*/) noexcept {
  const bool decrypted = status == SSL_TICKET_SUCCESS || status == SSL_TICKET_SUCCESS_RENEW;
  if (!decrypted || has_expired(session)) return SSL_TICKET_RETURN_IGNORE_RENEW;
  return status == SSL_TICKET_SUCCESS ? SSL_TICKET_RETURN_USE : SSL_TICKET_RETURN_USE_RENEW;
}

}  // namespace

void enable_tickets(SSL_CTX* server) {
  SSL_CTX_set_session_ticket_cb(server, fill_ticket, check_ticket, nullptr);
}

}  // namespace weft::detail
