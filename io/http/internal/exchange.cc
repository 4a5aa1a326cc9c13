#include <weft/io/http/internal/exchange.h>

#include <utility>

#include <weft/core/task/attempt.h>
#include <weft/io/http/internal/body_access.h>
#include <weft/io/http/internal/header_access.h>
#include <weft/io/http/internal/send_body.h>
#include <weft/io/http/internal/text.h>
#include <weft/sched/cancel/scope.h>
#include <weft/sched/cancel/timeout.h>
#include <weft/sched/executor/when_all.h>

namespace weft::http::detail {
namespace {

// A request of up to this size fits the socket's buffer, whatever the server does meanwhile.
constexpr std::size_t sent_at_once = 16 * 1024;
constexpr int most_interim_responses = 16;
constexpr const char* still_sending = "the request was still being sent";

// A request on one connection, as far as the head of the response.
class round_trip {
 public:
  round_trip(wire& over, const client_options& options, client_request& request, time_point end)
      : wire_(over), options_(options), request_(request), end_(end) {}

  task<> run(const url& to) {
    write_head(to);
    begin_response();
    const std::string* const whole = body_access::whole(request_.body);
    if (whole != nullptr && whole->size() <= sent_at_once) {
      co_await send();
    } else {
      co_await with_scope([this](scope& both) { return send_while_listening(both); });
      // The kernel may still hold megabytes, and the server's time to answer begins after those.
      if (sent_) co_await when_any(wait_until_taken(), receive_head(time_point::max()));
    }

    // A server may answer early and close, which fails the write; the answer is worth more.
    const wait_limits wait{options_.header_timeout, end_};
    const result<> heard = co_await attempt(receive_head(wait.next()));
    if (!heard) (unsent_ ? unsent_ : heard.failure()).raise();
  }

  [[nodiscard]] bool heard_nothing() const noexcept { return heard_nothing_; }
  [[nodiscard]] bool leaves_it_reusable() const noexcept {
    return sent_ && !closes_ && wire_.message.head.keep_alive;
  }

 private:
  void write_head(const url& to) {
    std::string& output = wire_.output;
    const std::string& method = request_.method;
    output.append(method).append(" ").append(to.target()).append(" HTTP/1.1\r\n");
    if (!request_.headers.contains("Host")) append_field(output, "Host", to.authority());
    if (!request_.headers.contains("User-Agent")) append_field(output, "User-Agent", "weft");
    for (const field each : request_.headers)
      if (!is_framing_field(each.name)) append_field(output, each.name, each.value);

    closes_ = lists(request_.headers.get("Connection").value_or(""), "close");
    if (closes_) append_field(output, "Connection", "close");
    const std::optional<std::uint64_t> size = request_.body.size();
    if (!size)
      append_field(output, "Transfer-Encoding", "chunked");
    else if (*size != 0 || method == "POST" || method == "PUT" || method == "PATCH")
      append_field(output, "Content-Length", std::to_string(*size));
    output += "\r\n";
  }

  void begin_response() {
    wire_.begin(request_.method == "HEAD" ? message_kind::response_to_head
                                          : message_kind::response);
  }

  task<> send() {
    const wait_limits wait{options_.stall_timeout, end_};
    const bool chunked = !request_.body.size();
    const result<> outcome = co_await attempt(send_body(wire_, request_.body, chunked, wait));
    sent_ = static_cast<bool>(outcome);
    if (outcome.error() == std::errc::timed_out && (wire_.failed() || now() >= end_))
      wire_.fail(outcome.error(), still_sending);
    if (!wire_.failed()) outcome.value();
    unsent_ = outcome.failure();
  }

  task<> wait_until_taken() {
    const result<> taken = co_await attempt(timeout(end_, wire_.stream.wait_until_taken()));
    if (!taken) wire_.fail(taken.error(), still_sending);
  }

  task<> send_while_listening(scope& both) {
    both.go(listen(both));
    co_await send();
    both.cancel();
  }

  // A refusal stops the sending. Any other early response is buffered, or a server that echoes
  // would wait for the client to read while the client waits for it to do the same.
  task<> listen(scope& both) {
    co_await receive_head(time_point::max());
    for (bool more = wire_.message.head.status < 300; more;) {
      if (wire_.input.unparsed().size() > options_.max_body_bytes)
        wire_.fail(errc::body_too_large, "it came while the request was still being sent");
      more = co_await wire_.receive(time_point::max());
    }
    both.cancel();
  }

  task<> receive_head(time_point until) {
    for (;;) {
      if (!wire_.parse_head()) {
        const bool more = co_await wire_.receive(until);
        if (!more) wire_.fail(errc::truncated);
        heard_nothing_ = false;
      } else if (wire_.message.head.status >= 200) {
        co_return;
      } else if (wire_.message.head.status == 101 || ++interim_ > most_interim_responses) {
        wire_.fail(errc::malformed, "an interim response was not called for");
      } else {
        begin_response();
      }
    }
  }

  wire& wire_;
  const client_options& options_;
  client_request& request_;
  time_point end_;
  failure unsent_;
  int interim_ = 0;
  bool sent_ = false;
  bool closes_ = false;
  bool heard_nothing_ = true;
};

// A connection whose response has a body still to be read.
struct lease {
  std::shared_ptr<connection_pool> pool;
  std::string origin;
  std::unique_ptr<client_connection> connection;
  bool reusable;

  // Once the body is over, the connection is gone.
  void release_if_done() {
    if (!connection->over.message.done()) return;
    if (reusable && connection->over.input.unparsed().empty())
      pool->keep(origin, std::move(connection));
    connection.reset();
  }
};

async_generator<std::string> rest_of_body(std::string content, lease from, wait_limits wait) {
  while (from.connection != nullptr) {
    content = co_await from.connection->over.read_content(wait, std::move(content));
    from.release_if_done();
    if (!content.empty()) co_yield std::exchange(content, {});
  }
}

client_response take_response(lease from, const url& with, time_point end) {
  const client_options& options = from.pool->options;
  message_head& head = from.connection->over.message.head;
  client_response got{{head.status, std::move(head.fields), {}}, with.to_string()};
  const std::optional<std::uint64_t> length = head.length;
  const std::size_t limit = options.max_body_bytes;
  const wait_limits wait{options.stall_timeout, end};

  wire& over = from.connection->over;
  std::string first;
  over.parse_content(first);
  from.release_if_done();
  if (from.connection == nullptr) {
    got.body = std::move(first);
  } else {
    got.body = body(rest_of_body(std::move(first), std::move(from), wait), length);
    body_access::set_source(got.body, over.read_at_once);
  }
  body_access::set_limit(got.body, limit);
  return got;
}

bool is_safe_to_repeat(const client_request& request) noexcept {
  const std::string& method = request.method;
  return (method == "GET" || method == "HEAD" || method == "OPTIONS" || method == "TRACE") &&
         body_access::whole(request.body) != nullptr;
}

}  // namespace

task<client_response> exchange(std::shared_ptr<connection_pool> pool, const url& with,
                               client_request& request, time_point end) {
  const std::string origin = with.origin();
  std::unique_ptr<client_connection> connection = co_await pool->reuse(origin);
  for (bool may_repeat = connection != nullptr && is_safe_to_repeat(request);; may_repeat = false) {
    if (connection == nullptr) connection = co_await pool->connect(with, end);
    round_trip trip(connection->over, pool->options, request, end);
    const result<> outcome = co_await attempt(trip.run(with));
    if (outcome) {
      lease taken{pool, origin, std::move(connection), trip.leaves_it_reusable()};
      co_return take_response(std::move(taken), with, end);
    }
    // The socket's own ETIMEDOUT means a dead connection, and not a slow server.
    if (!may_repeat || !trip.heard_nothing() || outcome.error() == weft::detail::timeout_code())
      outcome.value();
    connection.reset();
  }
}

}  // namespace weft::http::detail
