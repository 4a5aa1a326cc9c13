// The server's side of a connection of HTTP/2. Each request is a G of its scope.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <weft/io/driver/internal/io_system.h>
#include <weft/io/http/internal/h2/session.h>
#include <weft/io/http/internal/interrupt_slot.h>
#include <weft/io/http/internal/server/dispatch.h>
#include <weft/io/http/internal/server/service.h>

namespace weft::http::detail::h2 {

struct request_stream : stream {
  std::string method;
  std::string target;
  std::string cookies;  // which may come in crumbs
  bool has_authority = false;
  bool has_bad_host = false;
  time_point arrived_at;  // only for max_queue_time

  // What becomes of its G when the client has gone.
  interrupt_slot work;
  bool is_cancellable = false;
  event* abandoned = nullptr;
};

class server_session final : public session, listed_connection {
 public:
  server_session(transport peer, input_buffer received, service& with, const tls_session* secure);

  task<> run();

 private:
  class stream_responder;

  std::shared_ptr<stream> accept_stream() override;
  bool take_field(stream& of, std::string_view name, std::string_view value) override;
  void on_head(stream& of) override;
  void on_broken(stream& which) noexcept override;
  void on_control_frame(const nghttp2_frame& frame) noexcept override;
  void after_input() override;

  void drain() noexcept override { told_to_leave_.set(); }
  void drain_if_idle_since(time_point latest) noexcept override;

  task<> serve_streams(scope& handlers);
  task<> leave_when_due();
  // For too long, or until it is told to leave.
  task<> wait_until_idle();
  task<> answer(std::shared_ptr<request_stream> asked);

  service& with_;
  const tls_session* secure_;
  const address client_;
  const bool is_simulated_ = weft::detail::is_simulated();
  scope* handlers_ = nullptr;
  std::vector<std::shared_ptr<request_stream>> fresh_;  // the reader's: their Gs are to be started
  std::size_t running_ = 0;                             // under the lock
  // time_point::max() while a handler runs, and before the first has.
  std::atomic<time_point> idle_since_ = time_point::max();
  event told_to_leave_;
  event has_answered_ping_;
};

}  // namespace weft::http::detail::h2
