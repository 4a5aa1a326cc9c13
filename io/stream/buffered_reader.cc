#include <weft/io/stream/buffered_reader.h>

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>

namespace weft {
namespace {

constexpr const char* two_readers = "weft::buffered_reader: two Gs are reading at once";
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
  if (wanted != capacity_) {
    auto resized = std::make_unique_for_overwrite<char[]>(wanted);  // NOLINT(*-avoid-c-arrays)
    kept.copy(resized.get(), kept.size());
    bytes_ = std::move(resized);
    capacity_ = wanted;
  } else {
    std::memmove(bytes_.get(), kept.data(), kept.size());
  }
  begin_ = 0;
  end_ = kept.size();
}

task<std::size_t> buffered_reader::fill() {
  const detail::exclusive::use mine(waiting_, two_readers);
  make_room();
  const std::size_t count = co_await source_.read(std::span(bytes_.get() + end_, capacity_ - end_));
  end_ += count;
  co_return count;
}

task<std::size_t> buffered_reader::read(mutable_buffer into) {
  if (into.empty()) detail::refuse_empty_buffer();
  waiting_.check(two_readers);
  if (buffered().empty()) {
    if (into.size() >= settings_.buffer_size) {
      const detail::exclusive::use mine(waiting_, two_readers);
      co_return co_await source_.read(into);
    }
    co_await fill();
  }
  const std::size_t count = buffered().copy(into.data(), into.size());
  begin_ += count;
  co_return count;
}

std::string buffered_reader::take(std::size_t count, std::size_t ending) {
  std::string taken(buffered().substr(0, count));
  begin_ += count + ending;
  return taken;
}

void buffered_reader::refuse_length(std::string_view what) const {
  throw std::system_error(io_errc::too_long,
                          fmt::format("{} is longer than the limit of {} bytes", what, limit()));
}

task<std::optional<std::string>> buffered_reader::read_line() {
  waiting_.check(two_readers);
  for (std::size_t searched = 0;;) {
    const std::size_t feed = buffered().find('\n', searched);
    std::string_view line = buffered().substr(0, feed);
    searched = line.size();
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (line.size() > limit()) refuse_length("read_line: a line");
    const std::size_t length = line.size();
    if (feed != npos) co_return take(length, feed + 1 - length);
    if (co_await fill() != 0) continue;
    if (searched == 0) co_return std::nullopt;
    co_return take(length, searched - length);
  }
}

task<> buffered_reader::skip_line() {
  for (;;) {
    const std::size_t feed = buffered().find('\n');
    consume(feed == npos ? buffered().size() : feed + 1);
    if (feed != npos) co_return;
    if (co_await fill() == 0) co_return;
  }
}

task<std::optional<std::string>> buffered_reader::read_until(std::string delimiter) {
  if (delimiter.empty()) throw std::invalid_argument("weft: read_until: the delimiter is empty");
  waiting_.check(two_readers);
  for (std::size_t searched = 0;;) {
    const std::size_t found = buffered().find(delimiter, searched);
    // The last bytes may be the start of a delimiter.
    searched = buffered().size() - std::min(buffered().size(), delimiter.size() - 1);
    if ((found != npos ? found : searched) > limit()) refuse_length("read_until: a record");
    if (found != npos) co_return take(found, delimiter.size());
    if (co_await fill() != 0) continue;
    if (buffered().empty()) co_return std::nullopt;
    throw std::system_error(
        io_errc::unexpected_end,
        fmt::format("read_until: no {:?} after {} bytes", delimiter, buffered().size()));
  }
}

task<> buffered_reader::fill_to(std::size_t count) {
  while (buffered().size() < count) {
    if (co_await fill() != 0) continue;
    throw std::system_error(io_errc::unexpected_end, fmt::format("read_exact: {} of {} bytes came",
                                                                 buffered().size(), count));
  }
}

task<> buffered_reader::read_exact(mutable_buffer into) {
  waiting_.check(two_readers);
  if (buffered().size() < into.size()) co_await fill_to(into.size());
  begin_ += buffered().copy(into.data(), into.size());
}

task<std::string> buffered_reader::read_exact(std::size_t count) {
  waiting_.check(two_readers);
  if (count > limit()) refuse_length(fmt::format("read_exact: a count of {}", count));
  if (buffered().size() < count) co_await fill_to(count);
  co_return take(count, 0);
}

task<std::string> buffered_reader::read_to_end() {
  waiting_.check(two_readers);
  for (;;) {
    if (buffered().size() > limit()) refuse_length("read_to_end: the input");
    if (co_await fill() == 0) co_return take(buffered().size(), 0);
  }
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
