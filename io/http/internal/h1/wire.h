// A stream as both the server and the client use it: with a buffer each way, and the
// parser. One G may use the reading half while another uses the writing half.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include <weft/io/http/body.h>
#include <weft/io/http/internal/body_source.h>
#include <weft/io/http/internal/h1/parser.h>
#include <weft/io/http/internal/input_buffer.h>
#include <weft/io/http/internal/limits.h>

namespace weft::http::detail {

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
  body_piece parse_content();
  // As body_source::read_piece().
  task<body_piece> read_content(wait_limits wait, std::size_t at_once);

  [[noreturn]] void fail(std::error_code code, const char* why = "");

  // The writing half.

  // Messages and pieces gather in it until there is this much.
  static constexpr std::size_t batch_bytes = 32 * 1024;
  std::string output;
  // How much of the present message's body it has been given, less what a failure left unsent.
  std::uint64_t content_sent = 0;
  task<> flush(wait_limits wait) { return send({}, {}, wait); }
  // Sends the output, and then these. If that `ends_stream`, nothing more may be sent.
  task<> send(std::string_view piece, std::string_view after, wait_limits wait,
              bool ends_stream = false);
  // Sends the output, and then as much as the kernel will by itself. Whatever stops it is met
  // again, and told apart, by whoever reads and writes the rest.
  task<> send_file(file_part& rest, wait_limits wait);

 private:
  parser::step advance();
  void parse_more(body_piece& into, bool is_gathering);
  void conclude_sending(const result<>& sent);

  std::string_view reading_;
  bool before_message_ = true;
  bool cut_short_ = false;
  std::atomic<bool> failed_ = false;
};

}  // namespace weft::http::detail
