// Bytes that have been received and not yet parsed. It starts with no memory, and then with a block
// from the thread's cache, so that an idle connection can do without at little cost.
#pragma once

#include <cstddef>
#include <string_view>
#include <utility>

#include <weft/io/stream/buffer.h>

namespace weft::http::detail {

class input_buffer {
 public:
  input_buffer() = default;
  input_buffer(input_buffer&& other) noexcept
      : bytes_(std::exchange(other.bytes_, nullptr)),
        capacity_(std::exchange(other.capacity_, 0)),
        begin_(std::exchange(other.begin_, 0)),
        end_(std::exchange(other.end_, 0)),
        has_grown_(std::exchange(other.has_grown_, false)) {}
  input_buffer& operator=(input_buffer&&) = delete;
  ~input_buffer() { release(); }

  [[nodiscard]] std::string_view unparsed() const noexcept {
    return {bytes_ + begin_, end_ - begin_};
  }
  void consume(std::size_t count) noexcept { begin_ += count; }

  // Read into the one, and give the count to the other. It grows while reads fill it.
  mutable_buffer space();
  void received(std::size_t count) noexcept {
    end_ += count;
    has_grown_ = has_grown_ || count != 0;
  }
  // Whether bytes have been received since this was last asked.
  bool has_grown() noexcept { return std::exchange(has_grown_, false); }

  // Gives back its memory, and with it whatever is unparsed.
  void release() noexcept;

 private:
  char* bytes_ = nullptr;
  std::size_t capacity_ = 0;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  bool has_grown_ = false;
};

}  // namespace weft::http::detail
