// open_pipe(): a kernel pipe, as two streams that go one way. <weft/io/stream/stream.h> has the
// contract.
//
//   auto [reader, writer] = weft::open_pipe();
//
// Each end is move-only and closed on exec, and destroying it closes it.
// Errors: std::system_error. Writing after the reader has gone is EPIPE, never SIGPIPE. A closed
// end gives EBADF, and an empty or moved-from one std::logic_error.
// Threads: as for a socket, any G or thread, also several at once.
// Lifetimes: operations that have been made outlive an end, and then fail as closed.
#pragma once

#include <span>
#include <utility>

#include <weft/io/driver/readiness.h>
#include <weft/io/stream/stream_operations.h>

namespace weft {

class pipe_end {
 public:
  pipe_end() = default;
  explicit pipe_end(detail::endpoint_owner owned) noexcept : owned_(std::move(owned)) {}

  // False if it is default-made or was moved from.
  explicit operator bool() const noexcept { return static_cast<bool>(owned_.ref); }
  void close() noexcept { owned_.close(); }
  // The descriptor. Do not close it, or make it block.
  [[nodiscard]] int native_handle() const;

 protected:
  [[nodiscard]] const detail::endpoint_ref& shared() const noexcept { return owned_.ref; }

 private:
  detail::endpoint_owner owned_;
};

class pipe_reader : public pipe_end {
 public:
  using pipe_end::pipe_end;

  read_operation read(mutable_buffer into) { return {shared(), into}; }
  // Ends when a read would not wait. select() takes it.
  ready_operation readable() { return ready_operation::to_read(shared()); }
};

class pipe_writer : public pipe_end {
 public:
  using pipe_end::pipe_end;

  write_operation write(const_buffer bytes) { return {shared(), bytes}; }
  write_all_operation write_all(const_buffer bytes) { return {shared(), bytes, nullptr}; }
  write_all_operation write_all(const_buffer bytes, std::size_t& written) {
    return {shared(), bytes, &written};
  }
  write_parts_operation write_all(std::span<const const_buffer> parts) { return {shared(), parts}; }
  // The same as close().
  void shutdown() { shared()->close(); }
};

std::pair<pipe_reader, pipe_writer> open_pipe();

}  // namespace weft
