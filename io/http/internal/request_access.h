// What a server's connection does to the request that it gives a handler.
#pragma once

#include <string>
#include <string_view>
#include <utility>

#include <weft/io/http/request.h>

namespace weft::http::detail {

struct request_access {
  static request make() { return {}; }
  static void set_connection(request& of, const address& peer, const tls_session* session,
                             const event& draining) noexcept {
    of.peer_ = peer;
    of.tls_ = session;
    of.draining_ = &draining;
  }
  // After its headers. False if it is none that a server may act on.
  [[nodiscard]] static bool set_line(request& of, std::string_view method, std::string&& target,
                                     version used) {
    of.version_ = used;
    return of.set_target(method, std::move(target));
  }
  // For one that could not be read, and so must not look like the one before.
  static void clear(request& of) {
    (void)of.set_target("", "/");
    of.target_.clear();
    of.encoded_path_ = {};
    of.headers = {};
  }
  // Null if no server made it.
  static const event* draining(const request& of) noexcept { return of.draining_; }
  static event& abandoned(request& of) noexcept { return of.abandoned_; }
};

// Whether its handler is cancelled when the client goes away.
inline bool is_safe(const request& asked) noexcept {
  return asked.method() == "GET" || asked.method() == "HEAD";
}

}  // namespace weft::http::detail
