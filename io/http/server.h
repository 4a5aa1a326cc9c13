// serve(listener, handler, options): a server of HTTP/1.1 and HTTP/2.
//
//   auto listener = weft::tcp_listener::bind("127.0.0.1:8080");
//   const auto greet = [](weft::http::request&) { return weft::http::text("hi"); };
//   co_await weft::http::serve(listener, greet);
//
// An HTTP/1.1 connection is a G, in which the handler runs for one request after another. In HTTP/2
// each request is a G. Every request starts with the task_local values that the caller of serve()
// had.
//
// Errors: a handler's becomes what response_for() gives. If that is a 500, which says
// nothing of it, it goes to options::on_error. So does one from a streamed body, after which the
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
#include <cstdint>
#include <functional>
#include <optional>
#include <utility>

#include <weft/io/http/handler.h>
#include <weft/io/net/tcp_listener.h>
#include <weft/io/tls/internal/transport.h>
#include <weft/io/tls/server.h>
#include <weft/sched/time/clock.h>

namespace weft::http {

// So many at once, and so many more each second.
struct rate_limit {
  std::size_t burst;
  std::size_t per_second;
};

// For each connection. Past a rate the client gets a GOAWAY that names it.
struct http2_options {
  bool enabled = true;
  // Requests at once. Handlers that run on after a reset count toward twice as many.
  std::size_t max_streams = 128;
  // Unanswered streams that the client resets, and those that it has the server reset.
  rate_limit resets{500, 30};
  // Each frame of a body, either way, allows one more, since gRPC measures the path with them.
  rate_limit pings{100, 10};
  rate_limit settings{100, 10};
  // PRIORITY, and DATA of no length.
  rate_limit empty_frames{1000, 100};
  // For one header. nghttp2 itself takes no more than 8.
  std::size_t max_continuations = 8;
};

// What became of a request.
struct response_record {
  // 499 if there was no response, because the client had gone or the server stopped.
  int status;
  // Of the body, as far as it was sent, and after any compression.
  std::uint64_t bytes;
  // From when the server turned to the request until it had handed over the last byte.
  std::chrono::nanoseconds duration;
  bool is_whole;
};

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

  http2_options http2;
  // Called once for each request, on its G, also for those that no handler saw. One that could not
  // be read has an empty method. What it throws goes to options::on_error.
  std::function<void(const request&, const response_record&)> on_response;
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
