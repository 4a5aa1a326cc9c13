// The server's side of one connection.
//
// Responses gather in the wire's output, which is sent when the connection is about to wait: for
// the client, or for a handler. So requests that came together are answered with one write, and yet
// no response waits behind a slow handler.
//
// A second G, the watcher, starts the client_watch when that is due, and waits for the server to
// drain. If the connection is then between requests, it cancels them both. They start again, with a
// wait for the next request that is no longer than the grace. When the server is crowded, a
// connection that has long been idle drains in the same way.
//
//   busy <--> idle     by the connection, with a compare-and-swap that fails once it is draining
//   any ---> draining  by the watcher, which cancels if it was idle
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <optional>

#include <weft/io/http/internal/client_watch.h>
#include <weft/io/http/internal/wire.h>
#include <weft/io/http/server.h>
#include <weft/sched/cancel/scope.h>
#include <weft/sched/executor/task_local.h>
#include <weft/sched/sync/event.h>

namespace weft::http::detail {

// What a server's connections share.
struct service {
  const handler& respond;
  const server_options& options;
  const event& draining;
  const event& crowded;  // set for a moment, now and then, while clients wait to be accepted

  // How long a server that drains waits for a request that may be on its way. If it closed the
  // connection under one, the client could not tell whether that had been carried out.
  [[nodiscard]] std::chrono::nanoseconds idle_grace() const noexcept {
    return std::min<std::chrono::nanoseconds>(std::chrono::seconds(1),
                                              options.drain_timeout.length() / 2);
  }
};

class server_connection {
 public:
  server_connection(transport peer, const service& with, const tls_session* session);
  task<> run();

 private:
  enum class phase : std::uint8_t { busy, idle, draining };
  enum class ending : std::uint8_t { none, quiet, lingering, broken };

  task<> serve_while_watched(scope& both);
  task<> watch(scope& both);
  bool change_phase(phase from, phase to) noexcept;
  task<> serve_requests();
  task<> part();

  task<> receive_head();
  void prepare_request();
  async_generator<std::string> request_body();
  task<> discard_body();

  task<response> start_handler();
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
  task<> send_body(response& answer);

  const service& with_;
  const wait_limits limits_;
  const weft::detail::saved_bindings first_values_;  // of task_locals
  wire wire_;
  request request_;
  client_watch client_;
  std::atomic<phase> phase_ = phase::busy;
  std::atomic<time_point> answered_at_ = time_point::max();  // the last request, if there was one
  ending ending_ = ending::none;
  bool owes_continue_ = false;
  bool chunked_ = false;  // the response
};

}  // namespace weft::http::detail
