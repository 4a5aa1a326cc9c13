// A WebSocket after its handshake.
//
// Receivers take turns, and so do senders, and a receiver never waits for a sender: two peers that
// both did so, with full sockets, would wait for ever. So a pong or a close is only noted as owed.
// A sender that is at work, or the next, sends it. With none the receiver does, or if the socket
// may be full, a G that it starts. Otherwise the connection has no G of its own.
#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <weft/io/http/internal/input_buffer.h>
#include <weft/io/http/internal/limits.h>
#include <weft/io/http/internal/server/service.h>
#include <weft/io/http/internal/websocket/frames.h>
#include <weft/io/http/websocket.h>
#include <weft/sched/sync/mutex.h>

namespace weft::http::detail {

class websocket_connection final : public listed_connection,
                                   public std::enable_shared_from_this<websocket_connection> {
 public:
  struct settings {
    bool is_client;
    std::size_t max_message_bytes;
    duration stall_limit;
    std::string protocol;
  };

  websocket_connection(transport stream, input_buffer unread, settings chosen);
  ~websocket_connection();

  websocket handle() { return websocket(shared_from_this()); }
  // A server's, from its start to its end.
  static task<> serve(std::shared_ptr<websocket_connection> self,
                      std::function<task<>(websocket)> talk, service& with);

  task<std::optional<websocket::message>> receive();
  task<> send(opcode kind, std::string_view payload);
  task<> close(int code, std::string reason);
  [[nodiscard]] std::optional<websocket::close_status> closed_with();
  [[nodiscard]] std::string_view protocol() noexcept;

 private:
  enum class progress : std::uint8_t { needs_more, owes_frame, has_message, is_closed };
  // What most connections never have, or not while they are idle.
  struct rarities {
    std::string protocol;
    std::string owed;  // frames, under the lock
    std::optional<websocket::close_status> peers_close;
    failure failed;
    // What senders read on their way to a ping. They are the receiver's whose turn it is.
    std::list<websocket::message> ahead;
    std::size_t bytes_ahead = 0;
  };

  void drain() noexcept override;
  void drain_if_idle_since(time_point /*latest*/) noexcept override {}
  static task<> go_away(std::shared_ptr<websocket_connection> self);
  task<> conclude(failure of_handler);
  void report_unless_of_the_end(const failure& of_handler);

  // These are for the receiver whose turn it is.
  progress parse();
  task<std::size_t> read_rest_of_frame();
  // Gives only a cancellation. An error or the end is kept for cause_of_end().
  failure note_read(const result<std::size_t>& count);
  task<> receive_without_waiting();
  // False if there is no room for more.
  bool keep_ahead();
  websocket::message take_ahead() noexcept;
  websocket::message take_message();

  void owe_pong(std::string_view payload);
  // With 1005 it has no code.
  void owe_close(int code, std::string_view reason);
  std::string take_owed() noexcept;
  task<> send_owed();
  // For the sender whose turn it is.
  [[nodiscard]] bool may_be_full() const noexcept;
  task<> write_owed();
  static task<> write_owed_later(std::shared_ptr<websocket_connection> self, mutex::guard turn);
  failure give_up_sending(const failure& why);
  task<> shake_hands_to_close();

  void note_failure(const failure& why);
  void break_off(const failure& why);
  failure cause_of_end() noexcept;
  rarities& rare();  // under the lock

  transport stream_;
  input_buffer input_;
  frame_reader reader_;
  mutex receiving_;
  mutex sending_;
  const duration stall_limit_;
  std::atomic<time_point> heard_at_;  // only while it closes
  std::atomic<time_point> listened_at_;
  std::atomic<bool> has_received_ = false;  // since then
  const bool is_client_;
  bool has_read_ahead_ = false;

  spinlock lock_;
  // These are written under the lock.
  std::atomic<bool> owes_frames_ = false;
  std::atomic<bool> is_closing_ = false;   // no message may be sent
  std::atomic<bool> input_ended_ = false;  // by the peer's close, or a failure
  std::unique_ptr<rarities> rare_;
};

}  // namespace weft::http::detail
