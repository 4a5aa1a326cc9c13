// Answers the requests that have come on a server's connection. It lives from their first byte
// until the connection has nothing left to do, so an idle connection holds none of this.
//
// Responses gather in the wire's output, which is sent when the connection is about to wait: for
// the client, or for a handler. So requests that came together are answered with one write, and yet
// no response waits behind a slow handler.
#pragma once

#include <cstdint>
#include <optional>

#include <weft/io/http/internal/client_watch.h>
#include <weft/io/http/internal/service.h>
#include <weft/io/http/internal/wire.h>
#include <weft/sched/executor/task_local.h>

namespace weft::http::detail {

enum class ending : std::uint8_t {
  none,
  agreed,     // the client asked for it, and no more can come from it
  quiet,      // the client seems to have no more to send
  lingering,  // it may still be sending
  broken,
};

// What lasts from one responder to the next.
struct connection_state {
  service& with;
  transport& stream;
  const tls_session* session;
  connection_timer& timer;
  input_buffer input;
  const weft::detail::saved_bindings first_values;  // of task_locals
  time_point answered_at = time_point::max();       // the last request, if there was one
  ending end = ending::none;
};

class responder {
 public:
  // Leaves nothing unsent, and sets `end` unless the connection is to wait for more.
  static task<> answer_all(connection_state& on);

 private:
  explicit responder(connection_state& on);

  [[nodiscard]] bool has_request() const noexcept;
  // Throws `why` unless the client is to blame.
  void break_off(const failure& why);
  task<> receive_head();
  void prepare_request();
  async_generator<std::string> request_body();
  task<> discard_body();

  [[nodiscard]] bool is_safe() const noexcept {
    return request_.method() == "GET" || request_.method() == "HEAD";
  }
  [[nodiscard]] bool has_waited_too_long() noexcept;
  task<response> start_handler();
  task<response> call_handler();
  task<response> call_within_limit();
  task<response> answer_without_delaying_others();
  task<> stop_looking(const failure& of_handler);
  failure fault_in(const response& answer) noexcept;
  response answer_for(const failure& why);
  // Nothing if it is the handler that is at fault.
  [[nodiscard]] std::optional<response> answer_meant_by(const failure& why) const;
  void report(const char* what, const failure& why) const;

  // Whether a body is still to be sent.
  bool begin_response(response& answer);
  [[nodiscard]] bool can_go_on(bool streamed) const;
  [[nodiscard]] ending choose_ending() const noexcept;
  task<> send_body(response& answer);

  connection_state& on_;
  service& with_;
  const wait_limits limits_;
  wire wire_;
  request request_;
  client_watch client_;
  bool is_late_ = false;  // by max_queue_time
  bool is_working_ = false;
  bool has_body_ = false;  // the request
  bool owes_continue_ = false;
  bool chunked_ = false;  // the response
};

}  // namespace weft::http::detail
