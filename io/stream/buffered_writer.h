// buffered_writer: gathers small writes into large ones. It owns an rvalue stream and borrows an
// lvalue, and is a writable stream itself.
//
//   weft::buffered_writer out(peer);
//   for (const auto& row : rows) co_await out.write_all(row);
//   co_await out.flush();
//
// A write that fits the buffer needs no coroutine frame. Each converts to a task.
//
// A destructor cannot wait, so end with flush(), shutdown() or close(). Bytes that are dropped for
// want of that are reported to options::on_error, unless an exception or a failed flush explains
// it.
//
// Errors: the stream's own, from whichever call has to send.
// Cancellation: what was not sent stays buffered, and a cancelled write took nothing. Only a
// write_all that is larger than the buffer can be cut short, as on the stream itself.
// Threads: one G at a time; a second throws std::logic_error if it finds the first waiting. Do not
// move it during a call.
// Lifetimes: it, a borrowed stream and the bytes must outlive the await.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <utility>

#include <weft/io/stream/internal/exclusive.h>
#include <weft/io/stream/internal/shortcut_operation.h>
#include <weft/io/stream/stream.h>

namespace weft {

class buffered_writer;

namespace detail {

// write() if it gives a std::size_t, and write_all() if nothing, as shortcut_operation takes them.
template <returnable T>
class buffered_write {
 public:
  buffered_write(buffered_writer& to, const_buffer bytes) noexcept : to_(&to), bytes_(bytes) {}
  bool is_ready();
  T conclude() noexcept;
  task<> wait();

 private:
  buffered_writer* to_;
  const_buffer bytes_;
  std::optional<std::size_t> sent_directly_;
};

}  // namespace detail

class buffered_writer {
  template <returnable T>
  using writing = detail::shortcut_operation<detail::buffered_write<T>>;

 public:
  // The buffer grows with need, by default to 16 KiB; for a file, to 64 KiB.
  explicit buffered_writer(any_writer sink, std::optional<std::size_t> buffer_size = {});
  buffered_writer(buffered_writer&& other) noexcept;
  ~buffered_writer();

  writing<std::size_t> write(const_buffer bytes) {
    return writing<std::size_t>(std::in_place, *this, bytes);
  }
  writing<void> write_all(const_buffer bytes) { return writing<void>(std::in_place, *this, bytes); }
  task<> flush();

  // These flush first. If that fails or is cancelled, the stream stays as it was.
  task<> shutdown();
  task<> close();

  // How many bytes are still to be sent.
  [[nodiscard]] std::size_t pending() const noexcept { return size_ - sent_; }

 private:
  template <returnable T>
  friend class detail::buffered_write;

  static constexpr const char* two_writers = "weft::buffered_writer: two Gs are writing at once";

  // Whether the buffer can take that many more, once it has grown if need be.
  bool find_room(std::size_t count) {
    return !bypassed_ && (count <= allocated_ - size_ || grow_for(count));
  }
  bool grow_for(std::size_t count);
  task<> drain();

  any_writer sink_;
  std::size_t capacity_;
  std::unique_ptr<char[]> bytes_;  // NOLINT(*-avoid-c-arrays)
  std::size_t allocated_ = 0;
  std::size_t size_ = 0;
  std::size_t sent_ = 0;
  bool unfinished_flush_ = false;
  // The stream is ended or broken, and is the one to say so.
  bool bypassed_ = false;
  detail::exclusive writing_;
};

template <returnable T>
inline bool detail::buffered_write<T>::is_ready() {
  to_->writing_.check(buffered_writer::two_writers);
  sent_directly_.reset();
  return to_->find_room(bytes_.size());
}

template <returnable T>
inline T detail::buffered_write<T>::conclude() noexcept {
  if (sent_directly_) return static_cast<T>(*sent_directly_);
  std::copy(bytes_.begin(), bytes_.end(), to_->bytes_.get() + to_->size_);
  to_->size_ += bytes_.size();
  return static_cast<T>(bytes_.size());
}

}  // namespace weft
