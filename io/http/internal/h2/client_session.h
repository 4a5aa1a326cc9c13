// The client's side of a connection of HTTP/2.
//
// Its G belongs to the runtime of whichever caller needed it. When that runtime ends, as it does
// with each wait() of a plain thread, the G goes on while anybody waits for a stream and then only
// pauses. The next to wait starts another, so a response can be read, and the connection used,
// later.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include <weft/io/http/internal/client/exchange.h>
#include <weft/io/http/internal/h2/session.h>

namespace weft::http::detail::h2 {

struct response_stream : stream {
  int status = 0;
};

class client_session final : public session,
                             public shared_connection,
                             public std::enable_shared_from_this<client_session> {
 public:
  client_session(transport server, const client_options& options, const std::string& origin);

  std::unique_ptr<exchange> begin(std::size_t& usual_room) override;
  [[nodiscard]] bool is_spent() noexcept override;
  void retire() noexcept override;

 private:
  class stream_exchange;
  static constexpr std::size_t most_streams = 1000;

  // The caller's, if it is single_thread, and so runs its Gs only while somebody drives it.
  static const void* runtime_of_one_thread() noexcept;

  std::shared_ptr<stream> accept_stream() override { return nullptr; }
  bool take_field(stream& of, std::string_view name, std::string_view value) override;
  void on_head(stream& of) override;
  void on_control_frame(const nghttp2_frame& frame) noexcept override;
  [[nodiscard]] bool should_pause() const noexcept override { return pauses_ && waiting_ == 0; }
  void after_input() override;
  void begin_waiting() override;
  void end_waiting() noexcept override;

  static task<> run(std::shared_ptr<client_session> self);
  task<> carry_frames();
  task<> pause_when_cancelled(const event& stopped);
  task<> close_when_idle();
  void pause() noexcept;

  // These are called under the lock.
  void start_running();
  [[nodiscard]] std::size_t room() const noexcept;
  [[nodiscard]] bool has_gone_stale() noexcept;
  void end_exchange(stream& of, std::uint64_t reads_before) noexcept;

  const duration idle_timeout_;
  std::size_t exchanges_ = 0;
  std::size_t waiting_ = 0;  // Gs
  time_point idle_since_;
  bool is_running_ = false;
  const void* confined_to_ = nullptr;  // while it runs there, no other runtime may count on it
  bool pauses_ = false;
  bool is_retired_ = false;
  bool has_settings_ = false;
  event got_settings_;  // or has stopped running
  std::atomic<std::uint64_t> reads_ = 0;
  // When it asked a server that had fallen silent for a sign of life.
  std::atomic<time_point> pinged_at_ = time_point::max();
};

}  // namespace weft::http::detail::h2
