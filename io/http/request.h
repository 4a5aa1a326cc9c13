// request: what a handler is given.
//
// Lifetimes: it, the views that it gives and its body last until the response has been sent, so a
// streamed response may go on using them. None of them may be kept beyond that.
// Errors: see param() and the constructor; the body has its own, and says what cancelling loses.
// Threads: one G at a time may read the body or change the headers.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/io/http/body.h>
#include <weft/io/http/headers.h>
#include <weft/io/http/multipart.h>
#include <weft/io/http/url.h>
#include <weft/io/http/version.h>
#include <weft/io/net/address.h>
#include <weft/io/tls/session.h>
#include <weft/sched/sync/event.h>

namespace weft::http {

class router;
namespace detail {
struct request_access;
}

class request {
 public:
  // For calling a handler in a test. A target that the server would refuse throws
  // std::invalid_argument.
  request(std::string_view method, std::string_view target, http::body content = {});
  request(const request&) = delete;
  request& operator=(const request&) = delete;

  [[nodiscard]] std::string_view method() const noexcept { return method_; }
  // The path and the query as they came, still encoded.
  [[nodiscard]] std::string_view target() const noexcept { return target_; }
  // Decoded. It has no NUL, and no segment that is "." or "..".
  [[nodiscard]] std::string_view path() const noexcept {
    return decoded_path_.empty() ? encoded_path_ : decoded_path_;
  }

  [[nodiscard]] http::version version() const noexcept { return version_; }

  // The pattern of the route that matched, such as "/users/{id}", or empty. There are only so many
  // of them, so it makes a label for logs and metrics.
  [[nodiscard]] std::string_view route() const noexcept { return route_; }
  // What {name} or {name...} matched in the route, decoded. A name that the route lacks throws
  // std::logic_error.
  [[nodiscard]] std::string_view param(std::string_view name) const;
  // What the route's {name...} matched, or all of the path but its first slash if it has none.
  [[nodiscard]] std::string_view rest_of_path() const noexcept;

  // The first value of that name, decoded.
  [[nodiscard]] std::optional<std::string_view> query(std::string_view name) const noexcept;
  [[nodiscard]] const form& query() const noexcept { return query_; }

  // The first value of that name, without any quotes around it, and not decoded.
  [[nodiscard]] std::optional<std::string_view> cookie(std::string_view name) const noexcept;

  // Reads the body as a multipart form, part by part, as it comes. Its errors are http::errors: 415
  // for another content type, 400 if it is malformed, and 413 past a limit.
  async_generator<part> parts(multipart_limits limits = {});

  // The client's address; none if the connection is not TCP.
  [[nodiscard]] const address& peer() const noexcept { return peer_; }
  // Null without TLS.
  [[nodiscard]] const tls_session* tls() const noexcept { return tls_; }

  // Ends when the client has gone, and is an arm of select(). It is for handlers of methods other
  // than GET and HEAD, which are not cancelled then. Any number of Gs may wait.
  [[nodiscard]] event::wait_operation abandoned() const noexcept { return abandoned_.wait(); }
  // Ends when the server has begun to stop, and is an arm of select(). It is for responses that
  // would otherwise go on until drain_timeout.
  [[nodiscard]] event::wait_operation draining() const noexcept;

  http::headers headers;
  http::body body;

 private:
  friend router;
  friend detail::request_access;
  request() = default;
  // False if it is none that a server may act on.
  [[nodiscard]] bool set_target(std::string_view method, std::string&& given);

  std::string method_;
  std::string target_;
  std::string_view encoded_path_;
  std::string decoded_path_;  // empty if there was nothing to decode
  form query_;
  std::vector<std::pair<std::string, std::string>> params_;
  std::string route_;
  bool last_param_is_rest_ = false;
  http::version version_ = http::version::v1_1;
  address peer_;
  const tls_session* tls_ = nullptr;
  event abandoned_;
  const event* draining_ = nullptr;
};

}  // namespace weft::http
