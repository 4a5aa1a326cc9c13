// client: a client of HTTP/1.1 and HTTP/2, plain or over TLS, with a pool of connections.
//
//   const weft::http::client web;
//   auto page = co_await web.get("https://example.org/");
//   if (page.ok()) use(co_await page.body.text());
//
// A call ends when the final response's header has come, whatever its status. The connection goes
// back to the pool once the body has been read; dropping the body sooner closes it, or in HTTP/2
// resets its stream.
//
// After a 2xx that comes early, the request's body goes on being sent by a G of its own, so that
// both can flow at once. That ends with the body, or when a response that is not whole is dropped.
// Any other status stops it before the call ends.
//
// If a pooled connection turns out to have been closed, a GET, HEAD, OPTIONS or TRACE is sent
// again, once, on a new one. Any other request fails, since the server may have acted on it. One
// that an HTTP/2 server refuses is sent again whatever its method, unless its body was begun.
//
// Errors: std::invalid_argument for a bad URL, method or option. Otherwise std::system_error, with
// the code of the socket, a tls_errc, an http::errc or std::errc::timed_out.
// Cancellation: the request is broken off. The server may or may not have had the request.
// Threads: any number of Gs at once. Copies share the pool. Calls and responses may outlive it.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <weft/io/http/response.h>
#include <weft/io/http/url.h>
#include <weft/io/http/version.h>
#include <weft/io/tls/client.h>
#include <weft/sched/time/clock.h>

namespace weft::http {

enum class http2_use : std::uint8_t {
  never,
  when_offered,     // by ALPN, and so only for https
  prior_knowledge,  // also for http, whose servers must then all speak it
};

// Each is a URL, which may hold a user and a password, or is empty for no proxy.
struct proxy_options {
  std::string http;
  std::string https;
  // Domains, addresses and networks to reach directly, as in "example.org,.lan,10.0.0.0/8", or "*".
  std::string no_proxy;

  // From http_proxy, https_proxy and no_proxy, or the last two in capitals.
  static proxy_options from_environment();
};

struct client_options {
  // For https. By default, one that trusts the system's roots is made when it is first needed.
  std::optional<tls_client> tls;

  std::size_t max_header_bytes = 64 * 1024;
  // What response.body.text() will gather, once it is decoded.
  std::size_t max_body_bytes = 64 * 1024 * 1024;
  // With zero, a redirect is returned like any response.
  std::size_t max_redirects = 10;
  // Zero turns the pool off. All clients together keep about an eighth of the process's limit on
  // descriptors at most.
  std::size_t max_idle_per_origin = 64;

  // For resolving, connecting and the TLS handshake together.
  duration connect_timeout = std::chrono::seconds(10);
  // For the whole of the response's header, from the end of the request.
  duration header_timeout = std::chrono::seconds(30);
  // For the server to take more of the request, or to send more of its body.
  duration stall_timeout = std::chrono::seconds(30);
  // For everything, redirects and the reading of the body included.
  std::optional<duration> total_timeout;
  // A connection that has been idle for longer is not used again.
  duration idle_timeout = std::chrono::seconds(30);

  http2_use http2 = http2_use::when_offered;
  // Asks for gzip and decodes it, unless the request has an Accept-Encoding or a Range of its own.
  bool decompress = true;
  // By default, those of the environment when the client is made; in the simulator, none.
  std::optional<proxy_options> proxies;
};

struct client_request {
  std::string method = "GET";
  std::string url;
  // The client writes Transfer-Encoding and Connection itself, and Content-Length, Host and
  // User-Agent unless they are here. A Content-Length that the body's size belies is refused. A
  // redirect to another origin gets only Accept, Accept-*, Content-*, If-*, Range and User-Agent.
  http::headers headers;
  // One that is streamed cannot be sent twice, so a 307 or 308 is then returned, not followed.
  http::body body;
  // In place of the client's.
  std::optional<duration> total_timeout;
};

struct client_response : response {
  std::string url;  // that gave it, after any redirects
  http::version version = http::version::v1_1;
};

namespace detail {
class connection_pool;
}

class client {
 public:
  client() : client(client_options()) {}
  explicit client(client_options options);
  // It has no moved-from state.
  client(const client&) = default;
  client& operator=(const client&) = default;

  [[nodiscard]] task<client_response> send(client_request request) const;

  [[nodiscard]] task<client_response> get(std::string_view url, headers fields = {}) const;
  [[nodiscard]] task<client_response> head(std::string_view url, headers fields = {}) const;
  [[nodiscard]] task<client_response> post(std::string_view url, std::string_view content_type,
                                           body content) const;

 private:
  friend class websocket;
  std::shared_ptr<detail::connection_pool> pool_;
};

}  // namespace weft::http
