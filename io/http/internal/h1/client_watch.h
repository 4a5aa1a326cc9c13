// Finds out that a client has gone while a handler, or the generator of a body, is at work.
//
// Only a read can tell, and to start and cancel one for each request would cost as much as the
// request. So the connection merely notes when such work runs, and its timer fires now and then. If
// that finds work running, a G of the service reads ahead into the wire's input until the work
// ends.
//
// The end of the input may mean that the client has closed, or only that it has no more to send.
// A write would tell them apart, since a closed socket answers with a reset. So the client counts
// as gone when the work has then had nothing to write for a second, and nothing is on its way.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include <weft/io/http/internal/h1/connection_timer.h>
#include <weft/io/http/internal/h1/wire.h>
#include <weft/io/http/internal/server/service.h>
#include <weft/sched/cancel/scope.h>
#include <weft/sched/sync/event.h>
#include <weft/sched/sync/mutex.h>

namespace weft::http::detail {

class client_watch final : public errand {
 public:
  static constexpr std::chrono::milliseconds look_interval{250};

  enum class work : std::uint8_t {
    safe_handler,    // cancelled when the client has gone
    unsafe_handler,  // only told so
    streamed_body,   // cancelled; its pieces come through pieces_of()
  };

  // It sets `abandoned` when the client has gone.
  client_watch(service& of, connection_timer& timer, wire& over, event& abandoned) noexcept
      : service_(of), timer_(timer), wire_(over), abandoned_(abandoned) {}

  // For the connection's G. From begin() to end(), and to stop_looking() if that gives true, the
  // wire's input may be touched only through read_content(). Neither call may be left out.
  void begin(work kind);
  [[nodiscard]] bool end() noexcept { return timer_.end_work(); }
  task<> stop_looking();
  [[nodiscard]] bool cancelled_the_work() const noexcept { return cancelled_the_work_; }

  // Before begin(), if read_content() may be called.
  void share_input() noexcept {
    if (!signals_) signals_.emplace();
  }
  // For whichever G reads the request's body.
  task<body_piece> read_content(wait_limits wait, std::size_t at_once);
  async_generator<std::string> pieces_of(async_generator<std::string> body);

  // For the timer, and then for the service.
  void ask_to_look() noexcept;
  void start(scope& in) noexcept override;

 private:
  enum class finding : std::uint8_t { more, full, ended, broken };
  // Most requests need none of these.
  struct signals {
    signals() noexcept {}  // NOLINT(modernize-use-equals-default): for optional, in this class
    event work_ended, looked;
    mutex input;
    event input_wanted, input_used;  // by the body's reader
  };
  struct set_event {
    void operator()(event* awaited) const noexcept { awaited->set(); }
  };

  // Whether or not it runs, `looked` is set when its frame goes.
  task<> look(std::unique_ptr<event, set_event> looked);
  task<> await_departure();
  task<finding> read_ahead();
  task<> await_silence();

  service& service_;
  connection_timer& timer_;
  wire& wire_;
  event& abandoned_;
  work kind_ = work::safe_handler;
  bool told_ = false;  // whether `abandoned_` is set
  bool cancelled_the_work_ = false;
  // Since when the work has had nothing to write; time_point::max() while it has.
  std::atomic<time_point> silent_since_{};
  std::optional<signals> signals_;
};

}  // namespace weft::http::detail
