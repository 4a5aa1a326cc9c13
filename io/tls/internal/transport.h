// Owns a two-way stream of any type, so that TLS and HTTP need be no templates. It knows the socket
// at the bottom, if there is one, and so whether the peer is taking what is written.
#pragma once

#include <chrono>
#include <concepts>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include <weft/io/net/address.h>
#include <weft/io/net/internal/send_file.h>
#include <weft/io/net/stream_socket.h>
#include <weft/io/stream/stream.h>
#include <weft/io/tls/stream.h>
#include <weft/sched/time/clock.h>

namespace weft::detail {

class transport {
 public:
  template <class S>
    requires(!std::same_as<S, transport> && stream<S>)
  explicit transport(S given) {
    auto made = std::make_unique<model<S>>(std::move(given));
    if constexpr (std::derived_from<S, stream_socket>) made->socket = endpoint_of(made->held);
    made->is_socket = plain_socket<S>;
    if constexpr (std::same_as<S, tls_stream>) run_over(*made, made->held);
    own_ = std::move(made);
  }

  // False once it was moved from.
  explicit operator bool() const noexcept { return own_ != nullptr; }

  task<std::size_t> read(mutable_buffer into) { return own_->read(into); }
  task<std::size_t> write(const_buffer bytes);
  task<> write_all(const_buffer bytes);
  // One after another, and on a socket with one call. It leaves in `parts` what is unsent. If that
  // `ends_stream`, a socket is shut down too, so that its end shares a packet with these.
  task<> write_all(std::span<const_buffer> parts, bool ends_stream);
  task<> shutdown() { return own_->shutdown(); }
  // As close_stream(). Cancellation: the stream is closed all the same.
  task<> close();

  // Sends as much as the kernel will by itself, and leaves the rest. It needs a stall limit.
  [[nodiscard]] bool can_send_files() const noexcept;
  task<> send_file(file_transfer& left);

  // From now on, writing and closing time out once the peer has taken nothing for this long. Not
  // while a write is under way.
  void set_stall_limit(std::optional<duration> limit) noexcept { bottom().stall_limit = limit; }
  [[nodiscard]] bool has_stall_limit() noexcept { return bottom().stall_limit.has_value(); }
  // Ends when the peer has taken all that was written, as far as that can be known. It needs a
  // stall limit.
  task<> wait_until_taken();
  // Ends when a small write would not wait. It needs a socket and a stall limit.
  task<> wait_for_room();
  // How many bytes the peer has yet to take; 0 if that cannot be known.
  [[nodiscard]] std::size_t unacknowledged() const noexcept;
  // Whether all that was written is known to have left this host.
  [[nodiscard]] bool has_sent_all() const noexcept;
  // Since the last bytes reached this host; 0 if that cannot be known.
  [[nodiscard]] std::chrono::milliseconds time_since_input() const noexcept;
  // Whether a TCP connection has been reset or has timed out, whatever input is unread.
  [[nodiscard]] bool is_broken() const noexcept;

  // The TCP or Unix socket at the bottom, also under TLS. Empty if there is none.
  [[nodiscard]] const endpoint_ref& socket() const noexcept { return own_->socket; }
  // Whether the stream is that socket itself.
  [[nodiscard]] bool is_socket() const noexcept { return own_->is_socket; }
  // None for a stream that has no such thing.
  [[nodiscard]] address peer_address() const { return own_->peer_address(); }

  // Gives up what was written: closing will not wait for it.
  void abandon_output() noexcept {
    if (socket()) socket()->abandon_output();
  }
  // Where the stream can, makes sure that the peer will not take its closing for a proper end.
  void abort() noexcept;

 private:
  struct interface : erased_stream {
    virtual void reset() = 0;
    [[nodiscard]] virtual address peer_address() const = 0;

    endpoint_ref socket;
    bool is_socket = false;
    transport* beneath = nullptr;  // if the stream is a tls_stream
    // Only the bottom one has it, since a TLS write cannot be cancelled and then made again.
    std::optional<duration> stall_limit;
  };

  template <stream S>
  struct model final : stream_model<S, halves::both, interface> {
    using stream_model<S, halves::both, interface>::stream_model;
    using stream_model<S, halves::both, interface>::held;
    void reset() override {
      if constexpr (requires { held.reset(); }) held.reset();
    }
    [[nodiscard]] address peer_address() const override {
      if constexpr (requires { address(held.peer_address()); }) return held.peer_address();
      return {};
    }
  };

  static void run_over(interface& made, const tls_stream& secure);
  interface& bottom() noexcept {
    return own_->beneath != nullptr ? own_->beneath->bottom() : *own_;
  }
  template <std::invocable Make>
  task<awaited_t<std::invoke_result_t<Make>>> unless_stalled(Make make);

  std::unique_ptr<interface> own_;
};

}  // namespace weft::detail
