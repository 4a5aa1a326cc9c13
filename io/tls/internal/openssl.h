// Ownership of OpenSSL's objects, and its error queue.
//
// That queue belongs to a thread, and Gs share threads and move among them. So a call into OpenSSL
// is made under an error_queue, with no wait in between: it finds the queue empty and leaves it so.
#pragma once

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <memory>
#include <new>
#include <string>

namespace weft::detail {

struct openssl_free {
  void operator()(SSL* owned) const noexcept { SSL_free(owned); }
  void operator()(SSL_CTX* owned) const noexcept { SSL_CTX_free(owned); }
  void operator()(SSL_SESSION* owned) const noexcept { SSL_SESSION_free(owned); }
  void operator()(BIO* owned) const noexcept { BIO_free(owned); }
  void operator()(X509* owned) const noexcept { X509_free(owned); }
  void operator()(EVP_PKEY* owned) const noexcept { EVP_PKEY_free(owned); }
};

template <class T>
using openssl_ptr = std::unique_ptr<T, openssl_free>;

// For what only a lack of memory can keep from being made.
template <class T>
openssl_ptr<T> own_or_throw(T* made) {
  if (made == nullptr) throw std::bad_alloc();
  return openssl_ptr<T>(made);
}

class error_queue {
 public:
  error_queue() noexcept { clear(); }
  error_queue(const error_queue&) = delete;
  error_queue& operator=(const error_queue&) = delete;
  ~error_queue() { clear(); }

  // The first error is the cause of the others.
  [[nodiscard]] std::string reason() const {
    const char* const text = ERR_reason_error_string(ERR_peek_error());
    return text != nullptr ? text : "no reason given";
  }

 private:
  // Looking is much cheaper than clearing.
  static void clear() noexcept {
    if (ERR_peek_error() != 0) ERR_clear_error();
  }
};

}  // namespace weft::detail
