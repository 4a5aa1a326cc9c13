// The sessions that a client may resume: the latest that each server gave it.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>

#include <weft/io/tls/internal/openssl.h>

namespace weft::detail {

class session_cache {
 public:
  // A connection's place in the cache. It must outlive the SSL that it is attached to.
  struct entry {
    session_cache& cache;
    std::string server;
  };

  static void enable(SSL_CTX* client);
  // Before the handshake. It offers the server's session, and keeps those that come.
  static void attach(SSL* connection, entry& place);

 private:
  struct kept {
    openssl_ptr<SSL_SESSION> session;
    std::uint64_t order = 0;
  };

  static int keep(SSL* connection, SSL_SESSION* fresh) noexcept;
  openssl_ptr<SSL_SESSION> find(const std::string& server);

  std::mutex mutex_;
  std::map<std::string, kept> by_server_;
  std::uint64_t count_ = 0;
};

}  // namespace weft::detail
