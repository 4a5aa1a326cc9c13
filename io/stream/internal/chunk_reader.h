// A generator of chunks as a readable stream. Unlike with other streams, a read that is cancelled
// ends the generator, so that every later one throws.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <utility>

#include <weft/core/async_generator.h>
#include <weft/core/task/task.h>
#include <weft/io/stream/buffer.h>

namespace weft::detail {

class chunk_reader {
 public:
  explicit chunk_reader(async_generator<std::string> chunks) noexcept
      : chunks_(std::move(chunks)) {}

  task<std::size_t> read(mutable_buffer into) {
    if (into.empty()) refuse_empty_buffer();
    if (failed_) failed_.raise();
    while (used_ == current_.size()) {
      std::optional<std::string> next;
      try {
        next = co_await chunks_.next();
      } catch (const std::exception&) {
        // The generator has ended, which must not pass for the end of the stream.
        failed_ = failure::current();
        throw;
      }
      if (!next) co_return 0;
      current_ = std::move(*next);
      used_ = 0;
    }
    const std::size_t count = current_.copy(into.data(), into.size(), used_);
    used_ += count;
    co_return count;
  }

  // Not while a read is under way.
  task<> close() {
    failed_ = failure::system(std::make_error_code(std::errc::bad_file_descriptor), "read a body");
    co_await chunks_.close();
  }

 private:
  async_generator<std::string> chunks_;
  std::string current_;
  std::size_t used_ = 0;
  failure failed_;
};

}  // namespace weft::detail
