// serve(listener, handler, options): an HTTP/1.1 server.
//
//   auto listener = weft::tcp_listener::bind("127.0.0.1:8080");
//   const auto greet = [](weft::http::request&) { return weft::http::text("hi"); };
//   co_await weft::http::serve(listener, greet);
//
// Each connection is a G, in which the handler runs for one request after another. Every
// request starts with the task_local values that the caller of serve() had.
//
// Errors: an http::error from a handler is the response. Any other exception is a 500 that says
// nothing of it, and goes to options::on_error. So does one from a streamed body, after which the
// connection is broken off so that the client can tell. What a client does wrong is answered or
// dropped, and not reported, except for a failed TLS handshake. An option that is zero throws
// std::invalid_argument at the await.
// Cancellation: it has new clients refused, and closes the listener once it has taken those that
// had connected. Every request is then answered with "Connection: close", or cancelled at
// drain_timeout. An idle connection is closed after a second, since a request may be on its way.
// When a client has gone, its streamed response or its handler of GET or HEAD is cancelled. Other
// handlers run on: see request::abandoned().
// Threads: the handler runs on several threads at once, for different connections.
// Lifetimes: it owns the handler and the options. The listener must outlive the await.
#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <utility>

#include <weft/io/http/handler.h>
#include <weft/io/net/tcp_listener.h>
#include <weft/io/tls/internal/transport.h>
#include <weft/io/tls/server.h>
#include <weft/sched/time/clock.h>

namespace weft::http {

struct server_options {
  // Serves HTTPS.
  std::optional<tls_server> tls;

  // The request line and the fields together. Past it: 431, or 414.
  std::size_t max_header_bytes = 32 * 1024;
  // What request.body.text() will gather. Past it: 413.
  std::size_t max_body_bytes = 8 * 1024 * 1024;
  // Past it, clients wait to be accepted. The default follows the limit on descriptors, as that of
  // serve_options does, up to 100,000.
  std::optional<std::size_t> max_connections;

  // For a whole header, from its first byte; and for a new connection to send that byte.
  duration header_timeout = std::chrono::seconds(10);
  // For a client to send more of its body, or to take more of the response.
  duration stall_timeout = std::chrono::seconds(30);
  // Between requests.
  duration idle_timeout = std::chrono::seconds(60);
  // For requests under way to finish once serve() is cancelled. It may be zero.
  duration drain_timeout = std::chrono::seconds(10);
  // Leaves the listener open when serve() is cancelled, as that of serve_options does.
  bool keep_listening = false;

  // These two shed load: a request past either gets 503 at once, and no handler sees it.
  // How long one may wait for the server to turn to it, as it must when the Ps cannot keep up.
  std::optional<duration> max_queue_time;
  // How many handlers may run at once, as they pile up behind something that is slow.
  std::optional<std::size_t> max_requests;
};

task<> serve(tcp_listener& listener, handler respond, server_options options = {});

namespace detail {
task<> serve_alone(weft::detail::transport peer, handler respond, server_options options);
}

// Serves one connection of any kind, such as a Unix socket or a memory_stream, until it ends.
// Cancellation: it is closed at once.
template <stream S>
task<> serve_connection(S peer, handler respond, server_options options = {}) {
  return detail::serve_alone(weft::detail::transport(std::move(peer)), respond, std::move(options));
}

}  // namespace weft::http
