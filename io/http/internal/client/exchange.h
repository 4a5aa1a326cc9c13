// One request and its response on a client's connection, whatever the version of HTTP.
#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <weft/io/http/client.h>
#include <weft/io/http/internal/body_source.h>
#include <weft/io/http/internal/input_buffer.h>

namespace weft::http::detail {

// A request as it is sent.
struct outgoing {
  std::string method;
  url to;
  headers fields;
  // The G that sends it may outlive the call.
  std::shared_ptr<body> content;
  time_point end;
  bool asks_for_gzip = false;
  // The protocol to switch to, which takes a connection of HTTP/1.1.
  std::string_view upgrade;

  // Those of its URL.
  void use_credentials();
  // What Content-Length is to say, if anything.
  [[nodiscard]] std::optional<std::uint64_t> stated_length() const noexcept;
  // Gives those that the caller did not, but for Host and the framing.
  template <std::invocable<std::string_view, std::string_view> Add>
  void add_default_fields(Add add) const {
    if (!fields.contains("User-Agent")) add("User-Agent", "weft");
    if (asks_for_gzip) add("Accept-Encoding", "gzip");
  }
};

struct response_head {
  int status = 0;
  http::version version = http::version::v1_1;
  headers fields;
  std::optional<std::uint64_t> length;
  std::string transfer_codings;  // still to be undone
  // What has come of the body.
  body_piece first;
};

// A connection that has stopped speaking HTTP.
struct switched_connection {
  transport stream;
  input_buffer unread;
};

// One G may use the sending half while another uses the receiving half.
class exchange : public body_source {
 public:
  virtual ~exchange() = default;

  // True if the body is left for send_body(). Then the head may be too.
  virtual task<bool> send_head(const outgoing& request, wait_limits wait) = 0;
  virtual task<> send_body(body& content, wait_limits wait) = 0;
  // Whether the server is to blame for what those threw.
  [[nodiscard]] virtual bool has_failed() noexcept = 0;
  // The kernel may still hold megabytes of it.
  virtual task<> wait_until_taken() = 0;

  // It skips interim responses. Cancelling it loses nothing.
  virtual task<> receive_head(time_point until) = 0;
  virtual response_head take_head() = 0;
  // After a 101.
  virtual switched_connection take_connection() = 0;

  // Whether it failed on a connection that had been idle, before the server had said anything.
  [[nodiscard]] virtual bool found_it_stale() noexcept = 0;
  // From either half: tells the server that the request will not be whole, and fails the other.
  virtual void break_off() noexcept = 0;
  // Once both halves are through, so that the connection can be used again.
  virtual void finish() = 0;
};

// A connection that carries many exchanges at once. Any thread may call it.
class shared_connection {
 public:
  virtual ~shared_connection() = default;
  // Null if it has no room, or is not to be used any more. It notes the server's limit in
  // `usual_room`, and goes by that until it has heard its own.
  virtual std::unique_ptr<exchange> begin(std::size_t& usual_room) = 0;
  [[nodiscard]] virtual bool is_spent() noexcept = 0;
  // It closes once its exchanges have ended.
  virtual void retire() noexcept = 0;
};

}  // namespace weft::http::detail
