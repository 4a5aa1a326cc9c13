// tls_stream: a stream that is encrypted, as tls_client and tls_server give it. It keeps the
// contract of <weft/io/stream/stream.h>, and owns the stream beneath.
//
// End it with shutdown() or close(). If it is only destroyed, the peer gets tls_errc::truncated in
// place of the end, which is how it learns that something may be missing.
//
// Errors: std::system_error, with a tls_errc or the code of the stream beneath. After a tls_errc
// every read fails the same way. Using one that was moved from throws std::logic_error.
// Cancellation: see each call.
// Threads: one G may read while another writes. Several readers, or writers, are served in turn.
// Lifetimes: operations that have been made outlive it; close() it to end them early.
#pragma once

#include <cstddef>
#include <memory>
#include <utility>

#include <weft/core/task/task.h>
#include <weft/io/net/address.h>
#include <weft/io/stream/buffer.h>
#include <weft/io/tls/session.h>

namespace weft {

namespace detail {
class tls_connection;
class transport;
}  // namespace detail

class tls_stream {
 public:
  // Like one that was moved from.
  tls_stream() = default;
  explicit tls_stream(std::shared_ptr<detail::tls_connection> established) noexcept
      : connection_(std::move(established)) {}
  tls_stream(tls_stream&&) noexcept = default;
  tls_stream& operator=(tls_stream&&) noexcept = default;

  // Gives 0 only once the peer has said that it is done.
  // Cancellation: no byte is lost.
  task<std::size_t> read(mutable_buffer into);

  // Sends one record, which holds at most 16 KiB.
  // Cancellation: the peer reads none of it. A record cannot be taken back once it is encrypted, so
  // if it was waiting for room, every later write fails with EPIPE.
  task<std::size_t> write(const_buffer bytes);

  // However it ends, `written` says how far it got.
  // Cancellation: if it had begun, every later write fails with EPIPE.
  task<> write_all(const_buffer bytes);
  task<> write_all(const_buffer bytes, std::size_t& written);

  // Sends close_notify; reading goes on. May be repeated. Cancellation: as for write().
  task<> shutdown();

  // Sends close_notify and closes the stream beneath. It waits until a TCP peer has acknowledged
  // all that was written, and fails if the peer resets the connection first, or takes nothing for
  // 30 s. If a write is under way or was cut short, it only closes.
  // Cancellation: the stream is closed all the same.
  task<> close();

  [[nodiscard]] const tls_session& session() const;
  // None if the stream beneath has no such thing.
  [[nodiscard]] address peer_address() const;

 private:
  friend detail::transport;
  [[nodiscard]] const std::shared_ptr<detail::tls_connection>& shared() const;

  std::shared_ptr<detail::tls_connection> connection_;
};

}  // namespace weft
