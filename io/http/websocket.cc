// The opening handshake (RFC 6455, section 4), and the checks of what users send.
#include <weft/io/http/websocket.h>

#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <stdexcept>

#include <weft/io/http/errors.h>
#include <weft/io/http/internal/client/round_trip.h>
#include <weft/io/http/internal/header_access.h>
#include <weft/io/http/internal/server/upgraded_connection.h>
#include <weft/io/http/internal/websocket/connection.h>

namespace weft::http {
namespace {

using detail::opcode;
using detail::websocket_connection;

std::string accept_for(std::string_view key) {
  const std::string joined = std::string(key) + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
  std::array<unsigned char, SHA_DIGEST_LENGTH> digest{};
  SHA1(reinterpret_cast<const unsigned char*>(joined.data()), joined.size(), digest.data());
  return detail::to_base64({reinterpret_cast<const char*>(digest.data()), digest.size()});
}

// Empty if it is none, as for the "null" of a sandboxed page.
std::string origin_of(std::string_view text) try {
  return url(text).origin();
} catch (const std::invalid_argument&) {
  return {};
}

// A browser sends a site's cookies with a handshake from any page, so only this stops another site
// from acting as the user.
bool is_allowed_origin(const request& asked, const std::vector<std::string>& others) {
  const std::optional<std::string_view> stated = asked.headers.get("Origin");
  if (!stated) return true;
  const std::string origin = origin_of(*stated);
  const auto is = [&origin](const std::string& other) {
    return !origin.empty() && origin == origin_of(other);
  };
  const std::string host(asked.headers.get("Host").value_or(""));
  // A proxy in front may have ended the TLS.
  return is("https://" + host) || (asked.tls() == nullptr && is("http://" + host)) ||
         std::ranges::any_of(others, [&](const std::string& each) {
           return each == "*" || each == *stated || is(each);
         });
}

void check_options(const websocket_options& options) {
  for (const std::string& name : options.protocols)
    if (!detail::is_token(name))
      throw std::invalid_argument("weft::http::websocket: " + detail::quote(name) +
                                  " cannot name a protocol");
}

std::string as_http(std::string_view address) {
  address = address.substr(std::min(address.find_first_not_of(" \t\r\n"), address.size()));
  const std::string scheme = detail::lowered(address.substr(0, address.find(':')));
  return scheme == "ws" || scheme == "wss" ? "http" + std::string(address.substr(2))
                                           : std::string(address);
}

// Null if there is none.
const char* fault_in_answer(const headers& fields, std::string_view key,
                            const websocket_options& options) {
  if (!detail::any_lists(fields, "Upgrade", "websocket") ||
      !detail::any_lists(fields, "Connection", "upgrade") ||
      fields.get("Sec-WebSocket-Accept") != accept_for(key))
    return "its answer is not that of a WebSocket";
  if (fields.contains("Sec-WebSocket-Extensions"))
    return "it chose an extension that was not offered";
  const std::optional<std::string_view> chosen = fields.get("Sec-WebSocket-Protocol");
  if (chosen && std::ranges::count(options.protocols, *chosen) == 0)
    return "it chose a protocol that was not offered";
  return nullptr;
}

task<websocket> open_websocket(std::shared_ptr<detail::connection_pool> pool, client_request given,
                               websocket_options options) {
  check_options(options);
  std::array<char, 16> nonce{};
  detail::fill_randomly(nonce.data(), nonce.size());
  const std::string key = detail::to_base64({nonce.data(), nonce.size()});
  given.headers.set("Sec-WebSocket-Key", key).set("Sec-WebSocket-Version", "13");
  std::string offered;
  for (const std::string& name : options.protocols) offered += (offered.empty() ? "" : ", ") + name;
  if (!offered.empty()) given.headers.set("Sec-WebSocket-Protocol", offered);
  detail::outgoing request = detail::prepare(std::move(given), pool->options);
  request.upgrade = "websocket";
  request.asks_for_gzip = false;

  std::optional<detail::switched_connection> switched;
  const client_response got = co_await detail::round_trip(pool, request, &switched);
  const char* const fault = switched ? fault_in_answer(got.headers, key, options) : nullptr;
  if (!switched || fault != nullptr) {
    const std::string why = switched ? fault
                                     : "it answered " + std::to_string(got.status) + ' ' +
                                           std::string(reason_phrase(got.status));
    throw std::system_error(errc::not_upgraded,
                            "open a WebSocket to " + request.to.origin() + " (" + why + ')');
  }
  co_return std::make_shared<websocket_connection>(
      std::move(switched->stream), std::move(switched->unread),
      websocket_connection::settings{
          true, options.max_message_bytes, pool->options.stall_timeout,
          std::string(got.headers.get("Sec-WebSocket-Protocol").value_or(""))})
      ->handle();
}

}  // namespace

response websocket::accept(const request& asked, std::function<task<>(websocket)> talk,
                           const websocket_options& options) {
  if (!talk) throw std::invalid_argument("weft::http::websocket: the function is empty");
  check_options(options);
  const auto chosen = std::ranges::find_if(options.protocols, [&](const std::string& name) {
    return detail::any_lists(asked.headers, "Sec-WebSocket-Protocol", name);
  });
  const std::string protocol = chosen != options.protocols.end() ? *chosen : "";
  response made = detail::switch_protocols(
      asked, "websocket",
      [talk = std::move(talk), protocol,
       limit = options.max_message_bytes](detail::upgraded_connection from) mutable {
        auto opened = std::make_shared<websocket_connection>(
            std::move(from.stream), std::move(from.unread),
            websocket_connection::settings{false, limit, from.with.options.stall_timeout,
                                           protocol});
        return websocket_connection::serve(std::move(opened), std::move(talk), from.with);
      });

  if (asked.headers.get("Sec-WebSocket-Version") != "13") {
    response refusal = text("this takes version 13 of WebSocket\n", 426);
    refusal.headers.add("Sec-WebSocket-Version", "13");
    return refusal;
  }
  const std::string_view key = asked.headers.get("Sec-WebSocket-Key").value_or("");
  if (asked.method() != "GET" || key.size() != 24 || !key.ends_with("=="))
    throw error(400, "a WebSocket opens with a GET that has a Sec-WebSocket-Key of 16 bytes");
  if (!is_allowed_origin(asked, options.allowed_origins))
    throw error(403, "pages of another origin may not open this WebSocket");
  made.headers.add("Sec-WebSocket-Accept", accept_for(key));
  if (!protocol.empty()) made.headers.add("Sec-WebSocket-Protocol", protocol);
  return made;
}

task<websocket> websocket::connect(const client& web, std::string_view url, headers fields,
                                   websocket_options options) {
  return open_websocket(web.pool_, {.url = as_http(url), .headers = std::move(fields)},
                        std::move(options));
}

task<std::optional<websocket::message>> websocket::receive() const {
  return connection_->receive();
}

task<> websocket::send(std::string_view text) const {
  if (!detail::is_utf8(text))
    throw std::invalid_argument("weft::http::websocket: text must be UTF-8; use send_binary()");
  return connection_->send(opcode::text, text);
}

task<> websocket::send_binary(const_buffer bytes) const {
  return connection_->send(opcode::binary, {bytes.data(), bytes.size()});
}

task<> websocket::send(const message& whole) const {
  return whole.is_text ? send(whole.data) : send_binary(whole.data);
}

task<> websocket::ping(const_buffer payload) const {
  if (payload.size() > detail::most_control_bytes)
    throw std::invalid_argument("weft::http::websocket: a ping holds at most 125 bytes");
  return connection_->send(opcode::ping, {payload.data(), payload.size()});
}

task<> websocket::close(int code, std::string_view reason) const {
  if (!detail::may_send_close_code(code))
    throw std::invalid_argument("weft::http::websocket: " + std::to_string(code) +
                                " is no code to close with; an application's are 4000 to 4999");
  if (reason.size() > detail::most_control_bytes - 2 || !detail::is_utf8(reason))
    throw std::invalid_argument("weft::http::websocket: a reason is at most 123 bytes of UTF-8");
  return connection_->close(code, std::string(reason));
}

std::optional<websocket::close_status> websocket::closed_with() const {
  return connection_->closed_with();
}

std::string_view websocket::protocol() const noexcept { return connection_->protocol(); }

}  // namespace weft::http
