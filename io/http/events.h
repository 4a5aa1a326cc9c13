// events(request, generator): a response of server-sent events, for a browser's EventSource.
//
//   weft::async_generator<weft::http::server_event> prices() {
//     for (;;) co_yield {.data = co_await next_price(), .type = "price"};
//   }
//   routes.get("/prices", [](weft::http::request& asked) { return events(asked, prices()); });
//
// Errors: a `type` or an `id` with a line break or a NUL throws std::invalid_argument. That, as any
// error of the generator's, breaks the response off.
// Cancellation: the generator is cancelled when the client has gone, and when the server drains.
// Then the response ends in good order, and the browser connects again.
// Lifetimes: the response owns the generator, and must not outlive the request.
#pragma once

#include <chrono>
#include <optional>
#include <string>

#include <weft/core/async_generator.h>
#include <weft/io/http/request.h>
#include <weft/io/http/response.h>
#include <weft/sched/time/clock.h>

namespace weft::http {

struct server_event {
  // Any text. Each CR, LF or CRLF in it arrives as an LF.
  std::string data;
  // With none, the browser calls it "message".
  std::string type;
  // A browser that connects again sends the latest as Last-Event-ID.
  std::optional<std::string> id;
  // How long it waits before it does so.
  std::optional<std::chrono::milliseconds> retry;
};

struct events_options {
  // A comment is sent this often, so that nothing on the way takes the connection for idle.
  std::optional<duration> heartbeat = std::chrono::seconds(15);
};

response events(const request& asked, async_generator<server_event> source,
                events_options options = {});

}  // namespace weft::http
