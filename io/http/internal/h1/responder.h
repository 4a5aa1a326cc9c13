// Answers the requests that have come on a server's connection. It lives from their first byte
// until the connection has nothing left to do, so an idle connection holds none of this.
//
// Responses gather in the wire's output, which is sent when the connection is about to wait: for
// the client, or for a handler. So requests that came together are answered with one write, and yet
// no response waits behind a slow handler.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include <weft/io/http/internal/h1/client_watch.h>
#include <weft/io/http/internal/h1/wire.h>
#include <weft/io/http/internal/server/body_loan.h>
#include <weft/io/http/internal/server/dispatch.h>
#include <weft/sched/executor/task_local.h>

namespace weft::http::detail {

enum class ending : std::uint8_t {
  none,
  agreed,     // the client asked for it, and no more can come from it
  quiet,      // the client seems to have no more to send
  lingering,  // it may still be sending
  broken,
  switched,  // to another protocol
};

// What lasts from one responder to the next.
struct connection_state {
  service& with;
  transport& stream;
  const tls_session* session;
  connection_timer& timer;
  task<>& successor;  // once it has switched
  input_buffer input;
  const weft::detail::saved_bindings first_values;  // of task_locals
  time_point answered_at = time_point::max();       // the last request, if there was one
  ending end = ending::none;
};

class responder final : body_source {
 public:
  // Leaves nothing unsent, and sets `end` unless the connection is to wait for more.
  static task<> answer_all(connection_state& on);

 private:
  explicit responder(connection_state& on);

  [[nodiscard]] bool has_request() const noexcept;
  // Throws `why` unless the client is to blame.
  void break_off(const failure& why);
  [[nodiscard]] bool may_be_http2() const noexcept;
  task<> look_for_http2();
  task<> receive_head();
  void prepare_request();

  // While the request's body is lent, another G may be using the wire's reading half.
  task<body_piece> read_piece(wait_limits wait, std::size_t at_once) override;
  [[nodiscard]] bool has_read_request() const noexcept;
  [[nodiscard]] bool body_is_elsewhere() const noexcept;
  task<> call_in_body(response& answer);
  task<> discard_body();

  [[nodiscard]] bool has_waited_too_long() noexcept;
  task<response> start_handler();
  task<response> answer_without_delaying_others();
  task<> stop_looking(const failure& of_handler);
  task<> settle_continue();
  failure fault_in(const response& answer) noexcept;
  response answer_for(const failure& why);

  // Whether a body is still to be sent.
  bool begin_response(response& answer);
  [[nodiscard]] bool can_go_on(bool streamed) const;
  [[nodiscard]] ending choose_ending() const noexcept;
  task<> send_body(response& answer);
  void hand_over(response& answer);

  connection_state& on_;
  service& with_;
  const wait_limits limits_;
  wire wire_;
  request request_;
  client_watch client_;
  response_log log_;
  std::shared_ptr<body_loan> loan_;
  bool is_late_ = false;  // by max_queue_time
  bool is_working_ = false;
  bool has_body_ = false;  // the request
  bool chunked_ = false;   // the response
  bool owes_continue_ = false;
  // Only for a request that expects 100 Continue. It guards the above, and the output with it.
  std::optional<mutex> continuing_;
  bool has_answer_ = false;
};

}  // namespace weft::http::detail
