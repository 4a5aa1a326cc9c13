#include <weft/io/stream/lines.h>

#include <fmt/format.h>

#include <stdexcept>

#include <weft/io/stream/internal/text_lines.h>

namespace weft {
namespace {

// Waits only while what has come could be the start of one, so a short first line is not held up.
// Gives false if the input ended meanwhile.
task<bool> drop_byte_order_mark(buffered_reader& source) {
  using detail::byte_order_mark;
  while (source.buffered().size() < byte_order_mark.size() &&
         byte_order_mark.starts_with(source.buffered())) {
    if (co_await source.fill() == 0) co_return !source.buffered().empty();
  }
  if (source.buffered().starts_with(byte_order_mark)) source.consume(byte_order_mark.size());
  co_return true;
}

void set_text(std::string_view& text, std::string_view line) noexcept { text = line; }
void set_text(std::string& text, std::string_view line) {
  // Making a string is quicker than growing one.
  if (line.size() > text.capacity())
    text = std::string(line);
  else
    text = line;
}

// `Reader` is a buffered_reader, or a reference to one.
template <std::constructible_from<std::string_view> Text, readable_stream Reader>
async_generator<Text> each_line(Reader source, line_options settings) {
  if (!co_await drop_byte_order_mark(source)) co_return;
  // A string that the consumer does not move from is used again.
  Text text;
  detail::record_read<std::string_view> reading(source);
  for (std::uint64_t number = 1;; ++number) {
    bool is_too_long = false;
    try {
      if (!reading.is_ready()) co_await reading.wait();
    } catch (const std::system_error& error) {
      // A source may fail with that code too, and then there is no line to skip.
      is_too_long = error.code() == io_errc::too_long && source.buffered().size() > settings.limit;
      if (!is_too_long) throw;
    }
    if (is_too_long) [[unlikely]] {
      detail::refuse_line(settings, number);
      co_await source.skip_line();
      continue;
    }
    const std::optional<std::string_view> line = reading.conclude();
    if (!line) co_return;
    set_text(text, *line);
    co_yield std::move(text);
  }
}

template <std::constructible_from<std::string_view> Text>
async_generator<Text> each_line_of(any_reader source, line_options settings) {
  buffered_reader reader(std::move(source), {.limit = settings.limit, .buffer_size = 64 * 1024});
  return each_line<Text, buffered_reader>(std::move(reader), std::move(settings));
}

}  // namespace

void detail::refuse_line(const line_options& settings, std::uint64_t number) {
  if (!settings.on_too_long)
    throw std::system_error(
        io_errc::too_long,
        fmt::format("line {} is longer than the limit of {} bytes", number, settings.limit));
  settings.on_too_long(number);
}

async_generator<std::string> lines(any_reader source, line_options settings) {
  return each_line_of<std::string>(std::move(source), std::move(settings));
}

async_generator<std::string> lines(buffered_reader& source) {
  return each_line<std::string, buffered_reader&>(source, {.limit = source.limit()});
}

async_generator<std::string_view> line_views(any_reader source, line_options settings) {
  return each_line_of<std::string_view>(std::move(source), std::move(settings));
}

async_generator<std::string_view> line_views(buffered_reader& source) {
  return each_line<std::string_view, buffered_reader&>(source, {.limit = source.limit()});
}

async_generator<std::string> chunks(any_reader source, std::size_t most) {
  if (most == 0) throw std::invalid_argument("weft::chunks: the size must not be zero");
  std::string buffer(most, '\0');
  while (const std::size_t count = co_await source.read(buffer)) {
    if (count != most) {
      co_yield buffer.substr(0, count);
    } else {
      co_yield std::move(buffer);
      buffer.resize(most);  // NOLINT(bugprone-use-after-move): what it holds does not matter
    }
  }
}

}  // namespace weft
