// lines(stream) and chunks(stream): a readable stream as an async generator, for pipelines. They
// own an rvalue stream and borrow an lvalue.
//
//   auto each = weft::lines(weft::standard_input());
//   while (auto line = co_await each.next()) ...
//
// Errors: the stream's own, and io_errc::too_long, which names the line.
// Cancellation: it ends the generator, as it does any. To time out and go on, use a
// buffered_reader; one that is given to lines() keeps whatever has not been yielded.
// Threads: one G at a time, which is where on_too_long runs.
// Lifetimes: a borrowed stream or reader must outlive the generator. Each item is a copy, but
// for those of line_views().
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include <weft/core/async_generator.h>
#include <weft/io/stream/buffered_reader.h>

namespace weft {

struct line_options {
  // The longest line, without its ending.
  std::size_t limit = 1024 * 1024;
  // If it is set, a longer line is skipped, and this gets its number. The first line is 1.
  std::function<void(std::uint64_t line)> on_too_long;
};

// Each line without its ending, which is LF, CRLF or the end of the input. A UTF-8 byte-order mark
// before the first is dropped.
async_generator<std::string> lines(any_reader source, line_options settings = {});
// With the reader's own limit.
async_generator<std::string> lines(buffered_reader& source);

// The same lines as views into the buffer. Each lasts until the next is asked for.
async_generator<std::string_view> line_views(any_reader source, line_options settings = {});
async_generator<std::string_view> line_views(buffered_reader& source);

// What each read gives: from 1 to `most` bytes. Zero throws std::invalid_argument.
async_generator<std::string> chunks(any_reader source, std::size_t most = 64 * 1024);

}  // namespace weft
