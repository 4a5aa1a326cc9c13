// A stream as both the server and the client use it: with a buffer each way, and the
// parser. One G may use the reading half while another uses the writing half.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include <weft/io/http/body.h>
#include <weft/io/http/internal/input_buffer.h>
#include <weft/io/http/internal/parser.h>
#include <weft/io/tls/internal/transport.h>
#include <weft/sched/time/clock.h>

namespace weft::http::detail {

using weft::detail::transport;

// How long a transfer may take.
struct wait_limits {
  duration stall;  // with no progress
  time_point end = time_point::max();

  [[nodiscard]] time_point next() const noexcept { return std::min(stall.after(now()), end); }
};

// Throws std::invalid_argument, naming the option.
void require_positive(const char* option, duration length);
void require_positive(const char* option, std::size_t count);

// Whether the connection, and not the user, decides on a field of this name.
bool is_framing_field(std::string_view name) noexcept;

// Whoever wants the output to arrive has closed the stream by the time that this goes.
struct abandon_guard {
  ~abandon_guard() { stream.abandon_output(); }
  transport& stream;
};

class wire {
 public:
  // `reading` starts the messages of errors, such as "read the request", and must outlive it.
  wire(transport& over, input_buffer received, std::size_t max_header_bytes,
       std::string_view reading)
      : stream(over), message(max_header_bytes), input(std::move(received)), reading_(reading) {}
  wire(const wire&) = delete;
  wire& operator=(const wire&) = delete;

  transport& stream;
  parser message;

  // Whether the peer is to blame for something that was thrown.
  [[nodiscard]] bool failed() const noexcept { return failed_.load(std::memory_order_relaxed); }

  // The reading half. Cancelling it loses nothing.

  input_buffer input;
  // Adds to the input. False at the end of the stream.
  task<bool> receive(time_point until);

  void begin(message_kind kind);
  // These three parse what has come. They throw std::system_error with an http::errc.
  // True once the head is whole.
  bool parse_head();
  void parse_content(std::string& into);
  // Adds to `content` until that is more than `read_at_once`, or the end has come.
  task<std::string> read_content(wait_limits wait, std::string content = {});
  // A body's text() raises it for one message, so that the pieces need not be joined.
  std::size_t read_at_once = 0;

  [[noreturn]] void fail(std::error_code code, const char* why = "");

  // The writing half.

  // Messages and pieces gather in it until there is this much.
  static constexpr std::size_t batch_bytes = 32 * 1024;
  std::string output;
  task<> flush(wait_limits wait) { return send({}, {}, wait); }
  // Sends the output, and then these. If that `ends_stream`, nothing more may be sent.
  task<> send(std::string_view piece, std::string_view after, wait_limits wait,
              bool ends_stream = false);
  // Sends the output, and then as much as the kernel will by itself. Whatever stops it is met
  // again, and told apart, by whoever reads and writes the rest.
  task<> send_file(file_part& rest, wait_limits wait);

 private:
  parser::step advance();
  void conclude_sending(const result<>& sent);

  std::string_view reading_;
  bool before_message_ = true;
  bool cut_short_ = false;
  std::atomic<bool> failed_ = false;
};

}  // namespace weft::http::detail
