// A connection of HTTP/2, as far as a server's and a client's are alike.
//
// nghttp2 does the framing and no I/O. One G reads and feeds it, and one sends what it has to say.
// The G of a stream only changes that stream and wakes the sender, so cancelling it cannot cut a
// frame short, and all that became ready in one round of the P shares a write.
//
// One mutex guards nghttp2 and every stream. No user's code runs under it, and nothing waits.
//
// Flow control. The connection's window is given back as data arrives, so that a stream which
// nobody reads holds up no other. A stream's is given back as its body is read. It starts narrow,
// and a few of the streams that are being read get a wide one: that bounds the memory.
//
// session.cc has the two Gs, callbacks.cc what nghttp2 calls, and bodies.cc what streams' Gs do.
#pragma once

#include <nghttp2/nghttp2.h>

#include <algorithm>
#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>

#include <weft/io/http/body.h>
#include <weft/io/http/internal/body_source.h>
#include <weft/io/http/internal/h2/field_list.h>
#include <weft/io/http/internal/h2/flood_guard.h>
#include <weft/io/http/internal/h2/stream.h>
#include <weft/io/http/internal/input_buffer.h>

namespace weft::http::detail::h2 {

class session {
 public:
  // A body of up to this size is handed over with no wait.
  static constexpr std::size_t small_body = 16 * 1024;

  session(const session&) = delete;
  session& operator=(const session&) = delete;

  // These are for the G that owns the stream. They throw what broke it.

  task<body_piece> read_piece(stream& from, wait_limits wait, std::size_t at_once);
  // After its head. It ends when the last byte is on its way.
  task<> send_body(stream& to, body& content, wait_limits wait);
  task<> wait_until_sent(stream& to, wait_limits wait);

 protected:
  struct role {
    bool is_server;
    std::size_t max_header_bytes;
    std::int32_t wide_window;
    http2_options limits;
    std::string reading;  // starts the messages of errors
  };
  using guard = std::lock_guard<std::mutex>;

  session(transport over, input_buffer received, role played);
  virtual ~session();

  // Each ends when the connection has, or should. Cancelling the first loses nothing.
  task<> read_frames();
  task<> write_frames();

  // These hooks are called under the lock.
  // A stream of the peer's begins. Null refuses it.
  virtual std::shared_ptr<stream> accept_stream() = 0;
  // One whose name starts with a colon, or any of a server's. False if it is to be kept as a field.
  virtual bool take_field(stream& of, std::string_view name, std::string_view value) = 0;
  virtual void on_head(stream& of) = 0;
  virtual void on_broken(stream& /*which*/) noexcept {}
  virtual void on_control_frame(const nghttp2_frame& /*frame*/) noexcept {}
  // Whether the sender is to end although the connection goes on.
  [[nodiscard]] virtual bool should_pause() const noexcept { return false; }
  // And these outside it.
  virtual void after_input() {}
  virtual void begin_waiting() {}
  virtual void end_waiting() noexcept {}

  // Ends when `is_ready()` under the lock. `signal` is set whenever that may have changed.
  template <std::predicate Ready>
  task<> wait_for(stream& on, event& signal, time_point until, Ready is_ready);

  // The rest is for a caller that holds the lock.

  // Throws for one of nghttp2's errors.
  static int checked(int outcome);
  static std::uint32_t as_setting(std::size_t count) noexcept {
    return static_cast<std::uint32_t>(std::min<std::size_t>(count, INT32_MAX));
  }
  void submit_settings(std::span<const nghttp2_settings_entry> own);
  void open(std::shared_ptr<stream> made, std::int32_t id) noexcept;
  static nghttp2_data_provider provider_for(stream& of) noexcept;
  void take_input(stream& from, body_piece& into);
  // Its owner is done with it. What is unfinished is reset, with that code if it is the output.
  void release(stream& done, std::uint32_t code) noexcept;
  void reset(stream& which, std::uint32_t code, const failure& why) noexcept;
  void wake_sender() noexcept;
  // Takes no new stream, and ends when the present ones have.
  void say_goodbye(std::uint32_t code = NGHTTP2_NO_ERROR, std::string_view why = {}) noexcept;
  // Breaks every stream. Nothing more is read, and nothing more is asked of nghttp2.
  void end(const failure& why) noexcept;
  [[nodiscard]] failure error(std::error_code code, std::string_view why = {}) const;

  const role role_;
  transport peer_;
  std::mutex mutex_;
  nghttp2_session* nghttp2_ = nullptr;
  intrusive_list<stream> open_;
  std::size_t open_count_ = 0;
  bool is_over_ = false;
  bool is_leaving_ = false;  // either side has sent its GOAWAY
  // Streams whose Gs are about to add to the output.
  std::atomic<std::size_t> starting_ = 0;

 private:
  struct callbacks;
  void start_nghttp2();
  void feed();
  void judge(flood_guard::verdict found) noexcept;
  void refuse(std::uint32_t code, std::string_view why) noexcept;
  void gather(std::string& output);
  void close(stream& which, const failure& why) noexcept;

  task<> send_pieces(stream& to, async_generator<std::string> pieces, wait_limits wait);
  task<> send_heartbeats(stream& to, const body_extras& extras);
  // False if the G is to wait until that has been taken.
  bool queue(stream& to, std::string piece);
  void resume(stream& which) noexcept;
  template <std::predicate Done>
  task<> wait_for_peer(stream& to, wait_limits wait, Done is_done);

  input_buffer input_;
  event has_output_;
  bool is_sender_woken_ = false;
  std::string* output_ = nullptr;  // while it is gathered
  std::string own_words_;          // to be sent ahead of what nghttp2 has
  flood_guard flood_;
  stream* receiving_ = nullptr;  // whose fields are coming
  std::string peers_reason_;     // from its GOAWAY, or for ours
  std::size_t wide_streams_ = 0;
  std::uint64_t content_sent_ = 0;
};

}  // namespace weft::http::detail::h2
