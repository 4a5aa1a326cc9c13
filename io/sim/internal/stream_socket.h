// A simulated TCP socket, Unix socket or end of a pipe.
//
//   write() -> unsent_ --pump()--> wire_ --deliver()--> the peer's inbox_ -> read()
//
// `unsent_` and `inbox_` are the two buffers, and both are finite: pump() sends only what the peer
// has room for. Segments arrive in order. While the first cannot, for a partition or a crash, all
// stand still, which is what sending it again and again comes to. One that meets no socket is
// answered with a reset.
#pragma once

#include <chrono>
#include <deque>
#include <string>
#include <string_view>

#include <weft/io/sim/internal/request_buffers.h>
#include <weft/io/sim/internal/sim_socket.h>

namespace weft::detail::simulated {

class stream_socket final : public sim_socket {
 public:
  stream_socket(world& in, host_state& on, int number, int family) noexcept;

  int listen(int backlog) override;
  int connect(const address& remote) override;
  int shutdown(int how) override;
  int attempt(request& wanted) override;
  void vanish() noexcept override;
  void network_changed() override;

  int bind_path(std::string_view path);
  int connect_path(std::string_view path);
  // Connects two fresh sockets at once.
  void join(stream_socket& other) noexcept;

  [[nodiscard]] bool is_connected_to(const host_state& other) const noexcept {
    return peer_host_ == &other && (state_ == phase::open || state_ == phase::connecting);
  }
  [[nodiscard]] bool is_open() const noexcept { return state_ == phase::open; }
  // A segment is acknowledged as soon as it has arrived.
  [[nodiscard]] int unacknowledged() const noexcept { return static_cast<int>(unacknowledged_); }
  [[nodiscard]] int unsent() const noexcept { return static_cast<int>(unsent_.size()); }
  [[nodiscard]] time_point input_at() const noexcept { return input_at_; }
  // Ends the connection on this side, with that errno.
  void fail(int error);

 private:
  enum class phase : std::uint8_t { fresh, listening, connecting, open, over };
  struct segment {
    enum class kind : std::uint8_t { connect, accept, data, probe, end, reset };
    kind what;
    time_point due;
    std::string bytes;
  };

  // Bytes that are taken from the front.
  struct byte_queue {
    [[nodiscard]] std::string_view view() const noexcept {
      return std::string_view(bytes).substr(taken);
    }
    [[nodiscard]] std::size_t size() const noexcept { return bytes.size() - taken; }
    void drop(std::size_t count) noexcept;

    std::string bytes;
    std::size_t taken = 0;
  };

  void close() override;
  [[nodiscard]] bool is_sending() const noexcept override {
    return unsent_.size() != 0 || !wire_.empty();
  }
  [[nodiscard]] bool is_connected_stream() const noexcept override { return peer_host_ != nullptr; }

  void end_writing();
  int accept(request& wanted);
  int read(const request_buffers& into);
  int write(const request_buffers& from);
  [[nodiscard]] bool is_readable() const noexcept;
  [[nodiscard]] bool is_writable() const noexcept;
  [[nodiscard]] bool has_much_room() const noexcept;

  // stream_wire.cc.
  [[nodiscard]] stream_socket* peer() const noexcept;
  void pump();
  void transmit(segment::kind what, std::string bytes = {});
  void deliver();
  void stand_still(segment::kind held);
  // False if the listener's queue is full.
  bool knock();
  void receive(const segment& arrived, int sender);
  void expect_reset();
  void abort();
  stream_socket& make_accepted();

  phase state_ = phase::fresh;
  std::size_t backlog_ = 0;
  std::deque<int> unaccepted_;
  std::string path_;

  host_state* peer_host_ = nullptr;
  int peer_ = 0;
  address remote_;
  byte_queue unsent_, inbox_;
  std::deque<segment> wire_;
  std::size_t in_flight_ = 0;       // the bytes on the wire
  std::size_t unacknowledged_ = 0;  // the end counts as one
  bool read_shut_ = false, write_shut_ = false, sent_end_ = false, got_end_ = false;
  bool vanished_ = false;
  bool probing_ = false;
  time_point input_at_;  // when bytes last arrived
  time_point still_since_ = time_point::max();
};

}  // namespace weft::detail::simulated
