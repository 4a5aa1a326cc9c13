// buffered_reader: lines, delimited records and exact counts from any readable stream. It owns an
// rvalue stream and borrows an lvalue, and is a readable stream itself.
//
//   weft::buffered_reader in(peer);
//   while (auto line = co_await in.read_line()) ...
//
// Cancellation: a call that is cancelled, times out or fails consumes nothing. What had come stays
// buffered for the next one.
// Errors: the stream's own; io_errc::too_long past the limit; io_errc::unexpected_end.
// Threads: one G at a time; a second throws std::logic_error if it finds the first waiting. Do not
// move it during a call.
// Lifetimes: it, a borrowed stream and a buffer must outlive the await.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <weft/io/stream/internal/exclusive.h>
#include <weft/io/stream/stream.h>

namespace weft {

struct reader_options {
  // The longest line or record, without its ending, and the most for read_exact(count).
  std::size_t limit = 1024 * 1024;
  // Allocated at the first read. It grows while a line or a record needs more.
  std::size_t buffer_size = 16 * 1024;
};

class buffered_reader {
 public:
  // A buffer_size of zero throws std::invalid_argument.
  explicit buffered_reader(any_reader source, reader_options settings = {});

  task<std::size_t> read(mutable_buffer into);

  // The next line without its LF or CRLF, or nothing at the end. The last line needs no ending.
  task<std::optional<std::string>> read_line();

  // Drops everything up to and including the next LF, however far that is: the way on after
  // too_long. Cancellation: what it had dropped stays dropped, so call it again.
  task<> skip_line();

  // What comes before the next `delimiter`, which is consumed too; or nothing at the end. An end
  // in the middle of a record is unexpected_end. An empty delimiter throws std::invalid_argument.
  task<std::optional<std::string>> read_until(std::string delimiter);

  // Exactly that many bytes, or unexpected_end.
  task<> read_exact(mutable_buffer into);
  task<std::string> read_exact(std::size_t count);

  // Everything up to the end, within the limit.
  task<std::string> read_to_end();

  // For parsers. fill() reads once more and gives how many bytes that added, 0 at the end; it knows
  // no limit. The view lasts until the next call that reads. Consuming more than is buffered throws
  // std::logic_error.
  task<std::size_t> fill();
  [[nodiscard]] std::string_view buffered() const noexcept {
    if (bytes_ == nullptr) return {};
    return {bytes_.get() + begin_, end_ - begin_};
  }
  void consume(std::size_t count);

  [[nodiscard]] std::size_t limit() const noexcept { return settings_.limit; }
  void set_limit(std::size_t limit) noexcept { settings_.limit = limit; }

  // Closes the stream, from any G. What is buffered can still be read.
  task<> close() { return source_.close(); }

 private:
  task<> fill_to(std::size_t count);
  void make_room();
  std::string take(std::size_t count, std::size_t ending);
  [[noreturn]] void refuse_length(std::string_view what) const;

  any_reader source_;
  reader_options settings_;
  std::unique_ptr<char[]> bytes_;  // NOLINT(*-avoid-c-arrays)
  std::size_t capacity_ = 0;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  detail::exclusive waiting_;
};

// As copy() from any stream, but however it ends, what was not written is still in `from`.
task<std::uint64_t> copy(buffered_reader& from, any_writer to);

}  // namespace weft
