#include <weft/io/http/internal/h1/client_exchange.h>

#include <utility>

#include <weft/core/memory/internal/block_cache.h>
#include <weft/io/http/internal/body_access.h>
#include <weft/io/http/internal/client/proxies.h>
#include <weft/io/http/internal/h1/send_body.h>
#include <weft/io/http/internal/header_access.h>
#include <weft/io/http/internal/text.h>

namespace weft::http::detail {
namespace {

class http1_exchange final : public exchange, public weft::detail::cached {
 public:
  explicit http1_exchange(http1_lease given) noexcept
      : lease_(std::move(given)), wire_(lease_.connection->over) {}

  task<bool> send_head(const outgoing& request, wait_limits wait) override {
    // A request of up to this size fits the socket's buffer, whatever the server does meanwhile.
    constexpr std::size_t sent_at_once = 16 * 1024;
    is_to_head_ = request.method == "HEAD";
    may_switch_ = !request.upgrade.empty();
    chunked_ = !request.content->size() || (body_access::has_trailers(*request.content) &&
                                            !request.fields.contains("Content-Length"));
    write_head(request);
    begin_response();
    const std::string* const whole = body_access::whole(*request.content);
    if (chunked_ || whole == nullptr || whole->size() > sent_at_once) co_return true;
    wire_.output += *whole;
    co_await wire_.flush(wait);
    co_return false;
  }

  task<> send_body(body& content, wait_limits wait) override {
    return detail::send_body(wire_, content, chunked_, wait);
  }

  [[nodiscard]] bool has_failed() noexcept override { return wire_.failed(); }
  task<> wait_until_taken() override { return wire_.stream.wait_until_taken(); }

  task<> receive_head(time_point until) override {
    for (;;) {
      if (!wire_.parse_head()) {
        const bool more = co_await wire_.receive(until);
        if (!more) wire_.fail(errc::truncated);
        has_heard_ = true;
        continue;
      }
      const int status = wire_.message.head.status;
      if (status >= 200 || (status == 101 && may_switch_)) co_return;
      if (status == 101) wire_.fail(errc::malformed, "nobody asked to switch protocols");
      begin_response();
    }
  }

  response_head take_head() override {
    message_head& head = wire_.message.head;
    response_head taken{head.status, head.http11 ? version::v1_1 : version::v1_0,
                        std::move(head.fields), head.length};
    if (head.status == 101) return taken;
    if (!wire_.message.done()) taken.transfer_codings = std::move(head.codings);
    // Part of a body of known size is left, so that text() can gather it all in one place.
    if (wire_.message.done() || head.length.value_or(0) <= wire_.input.unparsed().size())
      taken.first = wire_.parse_content();
    return taken;
  }

  task<body_piece> read_piece(wait_limits wait, std::size_t at_once) override {
    return wire_.read_content(wait, at_once);
  }

  switched_connection take_connection() override {
    return {std::move(lease_.connection->stream), std::move(wire_.input)};
  }

  [[nodiscard]] bool found_it_stale() noexcept override { return lease_.was_idle && !has_heard_; }
  void break_off() noexcept override { wire_.stream.abort(); }

  void finish() override {
    if (!closes_ && wire_.message.head.keep_alive && !wire_.message.is_in_doubt &&
        wire_.input.unparsed().empty())
      lease_.pool->keep(lease_.origin, std::move(lease_.connection));
  }

 private:
  void write_head(const outgoing& request) {
    std::string& output = wire_.output;
    const auto add = [&output](std::string_view name, std::string_view value) {
      append_field(output, name, value);
    };
    output.append(request.method) += ' ';
    if (lease_.forwarder) output += lease_.origin;
    output.append(request.to.target()).append(" HTTP/1.1\r\n");
    if (!request.fields.contains("Host")) add("Host", request.to.authority());
    request.add_default_fields(add);
    if (lease_.forwarder && !lease_.forwarder->credentials().empty() &&
        !request.fields.contains("Proxy-Authorization"))
      add("Proxy-Authorization", basic_authorization(*lease_.forwarder));
    for (const field each : request.fields)
      if (!is_framing_field(each.name)) add(each.name, each.value);

    closes_ = any_lists(request.fields, "Connection", "close");
    if (may_switch_) add("Upgrade", request.upgrade);
    if (may_switch_ || closes_) add("Connection", may_switch_ ? "Upgrade" : "close");
    if (chunked_)
      add("Transfer-Encoding", "chunked");
    else if (const std::optional<std::uint64_t> length = request.stated_length())
      add("Content-Length", std::to_string(*length));
    output += "\r\n";
  }

  void begin_response() {
    wire_.begin(is_to_head_ ? message_kind::response_to_head : message_kind::response);
  }

  http1_lease lease_;
  wire& wire_;  // until finish()
  bool is_to_head_ = false;
  bool may_switch_ = false;
  bool chunked_ = false;
  bool closes_ = false;
  bool has_heard_ = false;
};

}  // namespace

std::unique_ptr<exchange> make_http1_exchange(http1_lease over) {
  return std::make_unique<http1_exchange>(std::move(over));
}

}  // namespace weft::http::detail
