// buffered_reader: lines, delimited records and exact counts from any readable stream. It owns an
// rvalue stream and borrows an lvalue, and is a readable stream itself.
//
//   weft::buffered_reader in(peer);
//   while (auto line = co_await in.read_line()) ...
//
// A call that the buffer can answer needs no coroutine frame. Each converts to a task.
//
// Cancellation: a call that is cancelled, times out or fails consumes nothing. What had come stays
// buffered for the next one.
// Errors: the stream's own; io_errc::too_long past the limit; io_errc::unexpected_end.
// Threads: one G at a time; a second throws std::logic_error if it finds the first waiting. Do not
// move it during a call.
// Lifetimes: it, a borrowed stream and a buffer must outlive the await.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <weft/io/stream/internal/exclusive.h>
#include <weft/io/stream/internal/shortcut_operation.h>
#include <weft/io/stream/stream.h>

namespace weft {

struct reader_options {
  // The longest line or record, without its ending, and the most for read_exact(count).
  std::size_t limit = 1024 * 1024;
  // Allocated at the first read. It grows while a line or a record needs more.
  std::size_t buffer_size = 16 * 1024;
};

class buffered_reader;

namespace detail {

// The calls of a buffered_reader, as shortcut_operation takes them.
class buffered_read {
 public:
  buffered_read(buffered_reader& from, mutable_buffer into) noexcept : from_(&from), into_(into) {}
  bool is_ready();
  std::size_t conclude() noexcept;
  task<> wait();

 private:
  buffered_reader* from_;
  mutable_buffer into_;
  std::size_t read_directly_ = 0;
};

class exact_read {
 public:
  exact_read(buffered_reader& from, mutable_buffer into) noexcept : from_(&from), into_(into) {}
  bool is_ready();
  void conclude() noexcept;
  task<> wait();

 private:
  buffered_reader* from_;
  mutable_buffer into_;
};

class counted_read {
 public:
  counted_read(buffered_reader& from, std::size_t count) noexcept : from_(&from), count_(count) {}
  bool is_ready();
  std::string conclude();
  task<> wait();

 private:
  buffered_reader* from_;
  std::size_t count_;
};

// A line or a record at the front of the buffer, as far as it has been searched.
struct record_extent {
  std::size_t length = 0;
  std::size_t with_ending = 0;  // stays 0 at the end of the stream
};

// With no delimiter, it reads a line.
template <std::constructible_from<std::string_view> Text>
class record_read {
 public:
  explicit record_read(buffered_reader& from) noexcept : from_(&from) {}
  record_read(buffered_reader& from, std::string delimiter) noexcept
      : from_(&from), delimiter_(std::move(delimiter)) {}
  bool is_ready();
  std::optional<Text> conclude();
  task<> wait();

 private:
  bool search();

  buffered_reader* from_;
  std::optional<std::string> delimiter_;
  record_extent found_;
};

}  // namespace detail

class buffered_reader {
  template <class Call>
  using call = detail::shortcut_operation<Call>;

 public:
  // A buffer_size of zero throws std::invalid_argument.
  explicit buffered_reader(any_reader source, reader_options settings = {});

  // Gives a std::size_t.
  call<detail::buffered_read> read(mutable_buffer into) {
    return call<detail::buffered_read>(std::in_place, *this, into);
  }

  // Gives a std::optional<std::string>: the next line without its LF or CRLF, or nothing at the
  // end. The last line needs no ending.
  call<detail::record_read<std::string>> read_line() {
    return call<detail::record_read<std::string>>(std::in_place, *this);
  }
  // The same as a std::string_view into the buffer, which lasts until the next call that reads.
  call<detail::record_read<std::string_view>> read_line_view() {
    return call<detail::record_read<std::string_view>>(std::in_place, *this);
  }

  // Drops everything up to and including the next LF, however far that is: the way on after
  // too_long. Cancellation: what it had dropped stays dropped, so call it again.
  task<> skip_line();

  // Gives a std::optional<std::string>: what comes before the next `delimiter`, which is consumed
  // too; or nothing at the end. An end in the middle of a record is unexpected_end. An empty
  // delimiter throws std::invalid_argument.
  call<detail::record_read<std::string>> read_until(std::string delimiter) {
    return call<detail::record_read<std::string>>(std::in_place, *this, std::move(delimiter));
  }

  // Exactly that many bytes, or unexpected_end. The second gives a std::string.
  call<detail::exact_read> read_exact(mutable_buffer into) {
    return call<detail::exact_read>(std::in_place, *this, into);
  }
  call<detail::counted_read> read_exact(std::size_t count) {
    return call<detail::counted_read>(std::in_place, *this, count);
  }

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
  friend detail::buffered_read;
  friend detail::exact_read;
  friend detail::counted_read;
  template <std::constructible_from<std::string_view> Text>
  friend class detail::record_read;

  static constexpr const char* two_readers = "weft::buffered_reader: two Gs are reading at once";

  // Each goes on from where `found` says that the last search ended, and is true if it is whole.
  bool find_line(detail::record_extent& found) const;
  bool find_record(std::string_view delimiter, detail::record_extent& found) const;

  task<> fill_to(std::size_t count);
  void make_room();
  void replace_buffer(std::string_view kept, std::size_t capacity);
  std::size_t take_into(mutable_buffer into) noexcept {
    const std::size_t count = buffered().copy(into.data(), into.size());
    begin_ += count;
    return count;
  }
  [[noreturn]] void refuse_length(std::string_view what) const;

  any_reader source_;
  reader_options settings_;
  std::unique_ptr<char[]> bytes_;  // NOLINT(*-avoid-c-arrays)
  std::size_t capacity_ = 0;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  detail::exclusive waiting_;
};

inline bool buffered_reader::find_line(detail::record_extent& found) const {
  const std::size_t feed = buffered().find('\n', found.with_ending);
  const bool is_whole = feed != std::string_view::npos;
  const std::string_view line = buffered().substr(0, feed);
  found = {line.size() - (line.ends_with('\r') ? 1 : 0), line.size() + (is_whole ? 1 : 0)};
  if (found.length > limit()) [[unlikely]]
    refuse_length("read_line: a line");
  return is_whole;
}

namespace detail {

inline bool buffered_read::is_ready() {
  if (into_.empty()) refuse_empty_buffer();
  from_->waiting_.check(buffered_reader::two_readers);
  read_directly_ = 0;
  return !from_->buffered().empty();
}

inline std::size_t buffered_read::conclude() noexcept {
  return read_directly_ + from_->take_into(into_);
}

inline bool exact_read::is_ready() {
  from_->waiting_.check(buffered_reader::two_readers);
  return from_->buffered().size() >= into_.size();
}

inline void exact_read::conclude() noexcept { from_->take_into(into_); }

template <std::constructible_from<std::string_view> Text>
inline bool record_read<Text>::is_ready() {
  from_->waiting_.check(buffered_reader::two_readers);
  found_ = {};
  return search();
}

template <std::constructible_from<std::string_view> Text>
inline bool record_read<Text>::search() {
  return delimiter_ ? from_->find_record(*delimiter_, found_) : from_->find_line(found_);
}

template <std::constructible_from<std::string_view> Text>
inline std::optional<Text> record_read<Text>::conclude() {
  std::optional<Text> record;
  if (found_.with_ending != 0) record.emplace(from_->buffered().data(), found_.length);
  from_->begin_ += found_.with_ending;
  return record;
}

}  // namespace detail

// As copy() from any stream, but however it ends, what was not written is still in `from`.
task<std::uint64_t> copy(buffered_reader& from, any_writer to);

}  // namespace weft
