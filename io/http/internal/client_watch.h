// Finds out that a client has gone while a handler, or the generator of a body, is at work.
//
// Only a read can tell, and to start and cancel one for each request would cost as much as the
// request. So the connection merely notes when such work runs, and a timer looks now and then. If
// it finds work running, look() reads ahead into the wire's input until that work ends.
//
//   none --begin()--> armed|working <--begin(), end()--> armed --timer--> none
//                          '--timer--> looking, until end() and then stop_looking()
//
// The end of the input may mean that the client has closed, or only that it has no more to send.
// A write would tell them apart, since a closed socket answers with a reset. So the client counts
// as gone when the work has then had nothing to write for a second, and nothing is on its way.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include <weft/io/http/internal/wire.h>
#include <weft/sched/cancel/scope.h>
#include <weft/sched/sync/event.h>
#include <weft/sched/sync/mutex.h>
#include <weft/sched/time/internal/timer.h>

namespace weft::http::detail {

class client_watch final : weft::detail::timer {
 public:
  enum class work : std::uint8_t {
    safe_handler,    // cancelled when the client has gone
    unsafe_handler,  // only told so
    streamed_body,   // cancelled; its pieces come through pieces_of()
  };

  // It sets `abandoned` when the client has gone.
  client_watch(wire& over, event& abandoned, duration stall_limit) noexcept
      : wire_(over), abandoned_(abandoned), stall_limit_(stall_limit) {}
  client_watch(const client_watch&) = delete;
  client_watch& operator=(const client_watch&) = delete;
  ~client_watch();

  // For the connection's G. From begin() to end(), and to stop_looking() if that gives true, the
  // wire's input may be touched only through read_content().
  void begin(work kind);
  [[nodiscard]] bool end() noexcept;
  // It throws `cancelled` if the work was.
  task<> stop_looking();

  // For whichever G reads the request's body.
  task<std::string> read_content(wait_limits wait);
  async_generator<std::string> pieces_of(async_generator<std::string> body);

  // For another G: each time that due() ends, it calls start_looking(). The watch cancels the work
  // by cancelling the scope of the whole connection.
  [[nodiscard]] event::wait_operation due() const noexcept { return due_.wait(); }
  void start_looking(scope& connection);

  // Once that scope has ended.
  [[nodiscard]] bool cancelled_the_work() const noexcept { return cancelled_the_work_; }

 private:
  static constexpr std::uint8_t armed = 1, working = 2, looking = 4;
  enum class finding : std::uint8_t { more, full, ended, broken };

  void fire() noexcept override;
  task<> look(scope& connection);
  task<> await_departure();
  task<finding> read_ahead();
  task<> await_silence();

  wire& wire_;
  event& abandoned_;
  duration stall_limit_;
  std::atomic<std::uint8_t> state_ = 0;
  work kind_ = work::safe_handler;
  bool was_ever_set_ = false;  // the timer
  bool told_ = false;          // whether `abandoned_` is set
  bool cancelled_the_work_ = false;
  // Since when the work has had nothing to write; time_point::max() while it has.
  std::atomic<time_point> silent_since_{};
  event due_, work_ended_, looked_;
  mutex input_;
  event input_wanted_, input_used_;  // by the body's reader
};

}  // namespace weft::http::detail
