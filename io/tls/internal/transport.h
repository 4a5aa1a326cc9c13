// Owns a two-way stream of any type, so that TLS and HTTP need be no templates. It knows the socket
// at the bottom, if there is one, and so whether the peer is taking what is written.
#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <optional>
#include <utility>

#include <weft/io/net/address.h>
#include <weft/io/net/stream_socket.h>
#include <weft/io/stream/stream.h>
#include <weft/io/tls/stream.h>
#include <weft/sched/time/clock.h>

namespace weft::detail {

class transport {
 public:
  template <class S>
    requires(!std::same_as<S, transport> && stream<S>)
  explicit transport(S given) : transport(std::make_shared<S>(std::move(given))) {}

  task<std::size_t> read(mutable_buffer into) { return reader_.read(into); }
  task<std::size_t> write(const_buffer bytes);
  task<> write_all(const_buffer bytes);
  task<> shutdown() { return writer_.shutdown(); }
  // As close_stream(). Cancellation: the stream is closed all the same.
  task<> close();

  // From now on, writing and closing time out once the peer has taken nothing for this long. Not
  // while a write is under way.
  void set_stall_limit(duration limit) noexcept { bottom().stall_limit_ = limit; }
  [[nodiscard]] bool has_stall_limit() noexcept { return bottom().stall_limit_.has_value(); }
  // Ends when the peer has taken all that was written, as far as that can be known. It needs a
  // stall limit.
  task<> wait_until_taken();
  // How many bytes the peer has yet to take; 0 if that cannot be known.
  [[nodiscard]] std::size_t unacknowledged() const noexcept;
  // Whether a TCP connection has been reset or has timed out, whatever input is unread.
  [[nodiscard]] bool is_broken() const noexcept;

  // The TCP or Unix socket at the bottom, also under TLS. Empty if there is none.
  [[nodiscard]] const endpoint_ref& socket() const noexcept { return socket_; }
  // None for a stream that has no such thing.
  [[nodiscard]] const address& peer_address() const noexcept { return peer_; }

  // Gives up what was written: closing will not wait for it.
  void abandon_output() noexcept {
    if (socket_) socket_->abandon_output();
  }
  // Where the stream can, makes sure that the peer will not take its closing for a proper end.
  void abort();

 private:
  template <stream S>
  explicit transport(const std::shared_ptr<S>& owned)
      : owned_(owned), reader_(*owned), writer_(*owned) {
    if constexpr (requires {
                    { owned->peer_address() } -> std::convertible_to<address>;
                  })
      peer_ = owned->peer_address();
    if constexpr (requires { owned->reset(); })
      abort_ = [](void* erased) { static_cast<S*>(erased)->reset(); };
    if constexpr (std::derived_from<S, stream_socket>)
      socket_ = static_cast<const stream_socket&>(*owned).shared();
    if constexpr (std::same_as<S, tls_stream>) run_over(*owned);
  }

  void run_over(const tls_stream& secure);
  transport& bottom() noexcept { return beneath_ != nullptr ? beneath_->bottom() : *this; }
  task<std::size_t> write_unless_stalled(const_buffer bytes);
  task<> write_all_unless_stalled(const_buffer bytes);

  std::shared_ptr<void> owned_;
  any_reader reader_;
  any_writer writer_;
  address peer_;
  void (*abort_)(void*) = [](void* /*erased*/) {};
  endpoint_ref socket_;
  transport* beneath_ = nullptr;  // if the stream is a tls_stream
  // Only the bottom one has it, since a TLS write cannot be cancelled and then made again.
  std::optional<duration> stall_limit_;
};

}  // namespace weft::detail
