#include <weft/io/stream/buffered_reader.h>

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>

namespace weft {
namespace {

constexpr std::size_t npos = std::string_view::npos;

}  // namespace

buffered_reader::buffered_reader(any_reader source, reader_options settings)
    : source_(std::move(source)), settings_(settings) {
  if (settings.buffer_size == 0)
    throw std::invalid_argument("weft::buffered_reader: buffer_size must not be zero");
}

void buffered_reader::consume(std::size_t count) {
  waiting_.check(two_readers);
  if (count > buffered().size())
    detail::throw_misuse("weft::buffered_reader::consume: more than is buffered");
  begin_ += count;
}

// Leaves at least half of the buffer free, so no byte is moved more than a few times.
void buffered_reader::make_room() {
  const std::string_view kept = buffered();
  if (bytes_ == nullptr) capacity_ = 0;
  if (!kept.empty() && capacity_ - end_ >= (capacity_ + 1) / 2) return;
  std::size_t wanted = capacity_;
  if (kept.empty())
    wanted = settings_.buffer_size;
  else if (kept.size() > capacity_ / 2)
    wanted = 2 * capacity_;
  if (wanted != capacity_) return replace_buffer(kept, wanted);
  std::memmove(bytes_.get(), kept.data(), kept.size());
  begin_ = 0;
  end_ = kept.size();
}

void buffered_reader::replace_buffer(std::string_view kept, std::size_t capacity) {
  auto resized = std::make_unique_for_overwrite<char[]>(capacity);  // NOLINT(*-avoid-c-arrays)
  end_ = kept.copy(resized.get(), kept.size());
  begin_ = 0;
  bytes_ = std::move(resized);
  capacity_ = capacity;
}

task<std::size_t> buffered_reader::fill() {
  const detail::exclusive::use mine(waiting_, two_readers);
  make_room();
  const std::size_t count = co_await source_.read(std::span(bytes_.get() + end_, capacity_ - end_));
  end_ += count;
  co_return count;
}

task<> detail::buffered_read::wait() {
  if (into_.size() >= from_->settings_.buffer_size) {
    const exclusive::use mine(from_->waiting_, buffered_reader::two_readers);
    read_directly_ = co_await from_->source_.read(into_);
  } else {
    co_await from_->fill();
  }
}

void buffered_reader::refuse_length(std::string_view what) const {
  throw std::system_error(io_errc::too_long,
                          fmt::format("{} is longer than the limit of {} bytes", what, limit()));
}

bool buffered_reader::find_record(std::string_view delimiter, detail::record_extent& found) const {
  if (delimiter.empty()) throw std::invalid_argument("weft: read_until: the delimiter is empty");
  const std::size_t at = buffered().find(delimiter, found.length);
  // The last bytes may be the start of a delimiter.
  found.length =
      at != npos ? at : buffered().size() - std::min(buffered().size(), delimiter.size() - 1);
  found.with_ending = found.length + delimiter.size();
  if (found.length > limit()) refuse_length("read_until: a record");
  return at != npos;
}

template <std::constructible_from<std::string_view> Text>
task<> detail::record_read<Text>::wait() {
  while (co_await from_->fill() != 0)
    if (search()) co_return;
  const std::size_t rest = from_->buffered().size();
  found_.with_ending = rest;
  if (delimiter_ && rest != 0)
    throw std::system_error(io_errc::unexpected_end,
                            fmt::format("read_until: no {:?} after {} bytes", *delimiter_, rest));
}

template class detail::record_read<std::string>;
template class detail::record_read<std::string_view>;

task<> buffered_reader::skip_line() {
  for (;;) {
    const std::size_t feed = buffered().find('\n');
    consume(feed == npos ? buffered().size() : feed + 1);
    if (feed != npos) co_return;
    if (co_await fill() == 0) co_return;
  }
}

task<> buffered_reader::fill_to(std::size_t count) {
  while (buffered().size() < count) {
    if (co_await fill() != 0) continue;
    throw std::system_error(io_errc::unexpected_end, fmt::format("read_exact: {} of {} bytes came",
                                                                 buffered().size(), count));
  }
}

task<> detail::exact_read::wait() { return from_->fill_to(into_.size()); }

bool detail::counted_read::is_ready() {
  from_->waiting_.check(buffered_reader::two_readers);
  if (count_ > from_->limit())
    from_->refuse_length(fmt::format("read_exact: a count of {}", count_));
  return from_->buffered().size() >= count_;
}

std::string detail::counted_read::conclude() {
  std::string taken(from_->buffered().substr(0, count_));
  from_->begin_ += count_;
  return taken;
}

task<> detail::counted_read::wait() { return from_->fill_to(count_); }

// It reads straight into the result, which becomes the buffer if it fails.
task<std::string> buffered_reader::read_to_end() {
  // A piece is zeroed before it is read into, and should still be in the processor's cache by then.
  constexpr std::size_t largest_piece = 256 << 10U;
  // Most of a file may have been read already.
  constexpr std::size_t largest_guess = std::size_t{1} << 30U;
  const detail::exclusive::use mine(waiting_, two_readers);
  const std::uint64_t stated = source_.expected_size();
  const std::size_t expected = stated <= std::min(limit(), largest_guess) ? stated : 0;
  std::string all;
  // The byte to spare is for the read that meets the end.
  if (expected != 0) all.reserve(expected + 1);
  all = buffered();
  std::size_t size = all.size();
  try {
    for (std::size_t count = 1; count != 0; size += count) {
      if (size > limit()) refuse_length("read_to_end: the input");
      const std::size_t room = all.capacity() - size;
      if ((expected == 0 || size > expected) && room < (settings_.buffer_size + 1) / 2)
        all.reserve(size + std::max(size, settings_.buffer_size));
      all.resize(std::min(all.capacity(), size + largest_piece));
      count = co_await source_.read(std::span(all).subspan(size));
    }
  } catch (...) {
    if (size != buffered().size()) replace_buffer({all.data(), size}, size);
    throw;
  }
  begin_ = end_;
  all.resize(size);
  if (size < all.capacity() / 2) all.shrink_to_fit();
  co_return std::move(all);
}

task<std::uint64_t> copy(buffered_reader& from, any_writer to) {
  for (std::uint64_t total = 0;;) {
    if (from.buffered().empty()) {
      const std::size_t added = co_await from.fill();
      if (added == 0) co_return total;
    }
    const std::size_t count = co_await to.write(from.buffered());
    from.consume(count);
    total += count;
  }
}

}  // namespace weft
