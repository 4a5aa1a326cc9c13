// upgrade(request, protocol, talk): the response that switches a connection to another protocol.
// <weft/io/http/websocket.h> is built on it.
//
//   routes.get("/echo", [](weft::http::request& asked) {
//     return weft::http::upgrade(asked, "echo", [](weft::any_stream peer) -> weft::task<> {
//       co_await weft::copy(peer, peer);
//     });
//   });
//
// The 101 passes through middleware as any response does. Once it has been sent, `talk` runs in the
// connection's G, with the request's task_locals. Its stream begins with whatever the client had
// sent after the request. If it takes an event too, that is set when the server drains.
//
// Errors: http::error 400 unless the request is of HTTP/1.1, has no body and asks for `protocol`.
// An error of `talk` goes to options::on_error.
// Cancellation: `talk` is cancelled at drain_timeout. No other time limit holds for it.
// Lifetimes: the request is gone when `talk` runs, so that must capture copies. It is kept alive.
#pragma once

#include <functional>
#include <string_view>

#include <weft/io/http/request.h>
#include <weft/io/http/response.h>
#include <weft/io/stream/stream.h>

namespace weft::http {

response upgrade(const request& asked, std::string_view protocol,
                 std::function<task<>(any_stream)> talk);
response upgrade(const request& asked, std::string_view protocol,
                 std::function<task<>(any_stream, const event& draining)> talk);

}  // namespace weft::http
