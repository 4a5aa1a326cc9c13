// buffered_writer: gathers small writes into large ones. It owns an rvalue stream and borrows an
// lvalue, and is a writable stream itself.
//
//   weft::buffered_writer out(peer);
//   for (const auto& row : rows) co_await out.write_all(row);
//   co_await out.flush();
//
// A destructor cannot wait, so end with flush(), shutdown() or close(). Bytes that are dropped for
// want of that are reported to options::on_error, unless an exception or a failed flush explains
// it.
//
// Errors: the stream's own, from whichever call has to send.
// Cancellation: what was not sent stays buffered, and a cancelled write took nothing. Only a
// write_all that is larger than the buffer can be cut short, as on the stream itself.
// Threads: one G at a time; a second throws std::logic_error. Do not move it during a call.
// Lifetimes: it, a borrowed stream and the bytes must outlive the await.
#pragma once

#include <cstddef>
#include <string>

#include <weft/io/stream/internal/exclusive.h>
#include <weft/io/stream/stream.h>

namespace weft {

class buffered_writer {
 public:
  explicit buffered_writer(any_writer sink, std::size_t buffer_size = 16 * 1024)
      : sink_(std::move(sink)), capacity_(buffer_size) {}
  buffered_writer(buffered_writer&& other) noexcept;
  ~buffered_writer();

  task<std::size_t> write(const_buffer bytes);
  task<> write_all(const_buffer bytes);
  task<> flush();

  // These flush first. If that fails or is cancelled, the stream stays as it was.
  task<> shutdown();
  task<> close();

  // How many bytes are still to be sent.
  [[nodiscard]] std::size_t pending() const noexcept { return bytes_.size() - sent_; }

 private:
  // False if they must go straight to the stream.
  task<bool> try_to_keep(const_buffer bytes);
  task<> drain();

  any_writer sink_;
  std::size_t capacity_;
  std::string bytes_;
  std::size_t sent_ = 0;
  bool unfinished_flush_ = false;
  // The stream is ended or broken, and is the one to say so.
  bool bypassed_ = false;
  detail::exclusive writing_;
};

}  // namespace weft
