// What TCP and Unix streams share. <weft/io/net/socket.h> has errors, threads, lifetimes, closing
// and options.
//
// One G may read while another writes. Several readers, or several writers, are served in turn, and
// a write_all is never interleaved with another. A write to a peer that has gone is an error, never
// SIGPIPE.
//
// Closing. close() and the destructor do not wait. If the peer has yet to acknowledge some of what
// was written, the socket lingers in a G of its own, which discards the input that would make the
// kernel reset the connection, and reports a loss to options::on_error. close_stream() waits for
// the acknowledgement, and fails without it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include <weft/core/task/task.h>
#include <weft/io/driver/readiness.h>
#include <weft/io/net/socket.h>
#include <weft/io/stream/stream_operations.h>

namespace weft {

enum class direction : std::uint8_t { read, write, both };

class stream_socket : public socket_base {
 public:
  // Gives how many bytes came, at least one, or 0 at the end of the stream. An empty buffer throws
  // std::logic_error.
  // Cancellation: no byte is lost; if some had come, it gives them.
  read_operation read(mutable_buffer into) { return {shared(), into}; }

  // Gives how many bytes the kernel took, which may be fewer than all.
  // Cancellation: nothing was sent; if something was, it gives the count.
  write_operation write(const_buffer bytes) { return {shared(), bytes}; }

  // However it ends, `written` says how far it got.
  // Cancellation: if part was sent, every later write fails with EPIPE, so that none follows half a
  // message.
  write_all_operation write_all(const_buffer bytes) { return {shared(), bytes, nullptr}; }
  write_all_operation write_all(const_buffer bytes, std::size_t& written) {
    return {shared(), bytes, &written};
  }

  // Several buffers as one message, without joining them. The span too must outlive the await.
  write_parts_operation write_all(std::span<const const_buffer> parts) { return {shared(), parts}; }

  // Ends when a read would not wait: there are bytes, the end, or an error. It takes nothing, so
  // select() accepts it.
  ready_operation readable() { return ready_operation::to_read(shared()); }

  // By default, tells the peer that nothing more will be written; reading goes on. It does not wait
  // for writes in progress, which fail.
  void shutdown(direction which = direction::write);

  // What close_stream() awaits.
  // Cancellation: it is closed all the same, and lingers as after close().
  friend task<> close_and_wait(stream_socket& closed);

 protected:
  stream_socket() = default;
  explicit stream_socket(detail::endpoint_owner connected) noexcept;
  stream_socket(stream_socket&&) noexcept = default;
  stream_socket& operator=(stream_socket&&) noexcept = default;
  ~stream_socket() = default;

 private:
  friend const detail::endpoint_ref& endpoint_of(const stream_socket& any) noexcept {
    return any.shared();
  }
};

}  // namespace weft
