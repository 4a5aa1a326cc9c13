// websocket: a connection of RFC 6455, from a server's handler or a client.
//
//   routes.get("/ws", [](weft::http::request& asked) {
//     return weft::http::websocket::accept(asked, [](weft::http::websocket peer) -> weft::task<> {
//       while (auto message = co_await peer.receive()) co_await peer.send(*message);
//     });
//   });
//
// Pings are answered, and the peer's close is seen, during receive(). If nobody receives, send()
// looks for them about once a second.
//
// Errors: std::system_error, with the code of the socket, or an http::errc: `malformed` or
// `body_too_large` for what the peer sent, after telling it so; `truncated` if it went away without
// the closing handshake; `closed` for a send after either side began that.
// Threads: any number of Gs at once. Messages are never interleaved, and each goes to one receiver.
// Lifetimes: it is a handle, and copies are the same connection. That and what is sent must outlive
// the await. A client's is dropped with its last handle, which the peer takes for a failure.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/io/http/client.h>
#include <weft/io/http/request.h>
#include <weft/io/http/response.h>
#include <weft/io/stream/buffer.h>

namespace weft::http {

struct websocket_options {
  std::size_t max_message_bytes = 8 * 1024 * 1024;
  // Subprotocols, best first. If the peers have none in common, protocol() is empty.
  std::vector<std::string> protocols;
  // For a server: the sites besides its own whose pages may connect, as in "https://example.org",
  // or "*". A client that is no browser names none, and is let in.
  std::vector<std::string> allowed_origins;
};

namespace detail {
class websocket_connection;
}

class websocket {
 public:
  struct message {
    std::string data;
    bool is_text = true;  // and so UTF-8
  };
  struct close_status {
    int code;  // 1005 if the peer gave none
    std::string reason;
  };

  // The response that opens one. Once that has been sent, `talk` runs as for upgrade(): the request
  // is gone by then. When it ends the connection is closed, with 1000, or after an error with 1011.
  // That goes to options::on_error, unless it came of the connection's end. A server that drains
  // closes with 1001. A bad handshake throws http::error 400, and one from another origin 403.
  static response accept(const request& asked, std::function<task<>(websocket)> talk,
                         const websocket_options& options = {});

  // To a ws:// or wss:// URL, with that client's options. Any answer but a proper 101 throws
  // errc::not_upgraded.
  static task<websocket> connect(const client& web, std::string_view url, headers fields = {},
                                 websocket_options options = {});

  // The next message, whole; nothing once the peer has closed.
  // Cancellation: nothing is lost, not even part of a message.
  task<std::optional<message>> receive() const;

  // Each waits while the peer takes nothing, up to the stall_timeout of the server or client. Text
  // that is not UTF-8 throws std::invalid_argument.
  // Cancellation: nothing is sent if it was waiting behind another. If it was waiting for the peer,
  // half a message cannot be taken back, so the connection fails.
  task<> send(std::string_view text) const;
  task<> send_binary(const_buffer bytes) const;
  task<> send(const message& whole) const;
  // Of up to 125 bytes. It does not wait for the answer.
  task<> ping(const_buffer payload = {}) const;

  // Begins the closing handshake, and closes when the peer answers. Once that has taken all, it has
  // 5 s, or stall_timeout if it goes on sending. Messages that come meanwhile may be dropped. It
  // may be repeated. A code that may not be sent, or a reason of more than 123 bytes, throws
  // std::invalid_argument. Cancellation: it is closed all the same.
  task<> close(int code = 1000, std::string_view reason = {}) const;

  // What the peer said, once it has closed.
  [[nodiscard]] std::optional<close_status> closed_with() const;
  [[nodiscard]] std::string_view protocol() const noexcept;

  // It has no moved-from state.
  websocket(const websocket&) = default;
  websocket& operator=(const websocket&) = default;
  bool operator==(const websocket&) const noexcept = default;

 private:
  friend detail::websocket_connection;
  explicit websocket(std::shared_ptr<detail::websocket_connection> opened) noexcept
      : connection_(std::move(opened)) {}

  std::shared_ptr<detail::websocket_connection> connection_;
};

}  // namespace weft::http
